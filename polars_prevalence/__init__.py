"""What a test or classifier is worth at the prevalence where it will be used.

Importing this package registers the ``prevalence`` namespace of expressions and of frames.
"""

import re as _re
from importlib import import_module as _import_module
from pathlib import Path as _Path

from polars_prevalence import _namespaces  # noqa: F401

# The stub lists the public names. Each is loaded on first use, to keep the import quick.
_STUB = _Path(__file__).with_suffix(".pyi").read_text("utf-8")
_MODULE_OF = {name: module for module, name in _re.findall(r"from (\S+) import \W*(\w+) as", _STUB)}

__all__ = sorted(_MODULE_OF.keys() - {"plot"})  # it needs its extra even to be looked at


def __getattr__(name: str) -> object:
    if name == "plot":
        return _import_module(f"{__name__}.plot")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(_import_module(_MODULE_OF[name]), name))


def __dir__() -> list[str]:
    return __all__
