"""Fill in the page's templates, and write the page to a file or to object storage."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from polars_prevalence._errors import ArgumentTypeError
from polars_prevalence._files.storage.addresses import Location, locate
from polars_prevalence._files.storage.inputs import PathLike
from polars_prevalence._files.storage.storage_options import StorageOptions, StorageSettings
from polars_prevalence._files.write.objects import uploading
from polars_prevalence._files.write.targets import atomically
from polars_prevalence._files.write.writing import check_output
from polars_prevalence._version import __version__


def checked_output(path: PathLike, storage_options: StorageOptions | None) -> Location:
    """Return where the page goes, having checked that it can be written there."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"`path` must be a path such as 'report.html', got {path!r}")
    output = locate(path, StorageSettings(storage_options))
    check_output(output, ())
    return output


def write(output: Location, **values: Any) -> None:
    """Write the page, whole or not at all. The values are the variables of its templates."""
    html = _render(values)
    writing = atomically(output) if isinstance(output, Path) else uploading(output)
    with writing as temporary_path:
        temporary_path.write_text(html, encoding="utf-8")


def _render(values: dict[str, Any]) -> str:
    """Return the page's HTML. Every value is escaped, so a user's text stays text."""
    import jinja2

    folders = [Path(__file__).parent / name for name in ("templates", "scripts")]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template("page.html").render(version=__version__, **values)
