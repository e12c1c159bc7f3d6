"""Respell the options that a message names, from Python's keywords to command-line flags."""

from __future__ import annotations

import ast
import re
import shlex

from polars_prevalence._errors import OPTION

# The flag for one entry of an argument that is a dictionary.
_FLAG_FOR_ONE_ENTRY = {"columns": "column"}


def with_flags(message: str) -> str:
    """The message with each option as a flag: `strict=False` becomes ``--no-strict``."""
    return OPTION.sub(_respell, message)


def _respell(option: re.Match[str]) -> str:
    try:
        value = ast.literal_eval(option["value"] or "None")
    except (SyntaxError, ValueError):  # a user's text that only looks like an option
        return option[0]
    return _as_flags(option["name"], value)


def _as_flags(name: str, value: object) -> str:
    """What to type on the command line to give this argument this value."""
    flag = name.replace("_", "-")
    if name == "storage_options":
        flag = "storage-option"
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if value == []:
        return f"--no-{flag}"
    if value is None:
        return f"--{flag}"
    if isinstance(value, dict):
        flag = _FLAG_FOR_ONE_ENTRY.get(name, flag)
        entries = [f"{key}={'' if item is None else item}" for key, item in value.items()]
        return " ".join(f"--{flag} {shlex.quote(entry)}" for entry in entries)
    if isinstance(value, list):
        if name == "percent":
            flag = "percent-in"
        value = ",".join(map(str, value))
    return f"--{flag} {shlex.quote(str(value))}"
