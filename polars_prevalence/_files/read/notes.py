"""The notes that tell the user what was detected in a file."""

from __future__ import annotations

from polars_prevalence._errors import Note, log


class Notes:
    """Logs each note about one file once, after the file's name."""

    def __init__(self, file_name: str | None, *, overridable: bool = True) -> None:
        """`overridable` is False for a file that no option but `percent` applies to.

        Without a name, nothing is logged.
        """
        self._file_name = file_name
        self._overridable = overridable
        self._logged: set[str] = set()

    def add(self, message: str, *, override: str = "", for_readers: str | None = None) -> None:
        """Log a note. `override` is the option that changes what it reports, as in ``sheet=``.

        `for_readers` is as in `Note`. A report leaves out a note that has an override.
        """
        if override:
            for_readers = ""
        if override and (self._overridable or override.startswith("percent=")):
            message = f"{message} (`{override}`)"
        if self._file_name is not None and message not in self._logged:
            self._logged.add(message)
            log.warning(Note(message, for_readers=for_readers, file=self._file_name))


def column_override(role: str) -> str:
    """The option that names a role's column, as in ``columns={'tp': 'NAME'}``."""
    return f"columns={{{role!r}: 'NAME'}}"
