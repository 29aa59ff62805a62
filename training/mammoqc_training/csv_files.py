"""Reading a CSV file as people save it from a spreadsheet."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from mammoqc.errors import MammoqcError

MOST_BYTES = 200 * 2**20
MOST_TITLE_LINES = 20
MISSING = ("na", "n/a", "#n/a", "nan", "null")  # how other programs write an empty cell
ANSWERS = {
    **dict.fromkeys(["1", "1.0", "true", "yes"], True),
    **dict.fromkeys(["0", "0.0", "false", "no"], False),
    "": None,
}


def read_records(
    file: Path, keys: Sequence[str], others: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and cells. One of `keys` must be a column, and no named one may repeat."""
    try:
        if file.stat().st_size > MOST_BYTES:
            raise MammoqcError(f"{file} is larger than {MOST_BYTES >> 20} MiB")
        text = file.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise MammoqcError(f"cannot read {file}: {error.strerror}") from None
    if "\0" in text:
        raise MammoqcError(f"{file} is a workbook or UTF-16 text. Save it as CSV UTF-8.")

    # A title may stand above the header, whose cells are parted as the user's country does it.
    lines = io.StringIO(text).readlines()
    start, delimiter = _find_header(lines, keys, file)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        names = _names(next(reader), (*keys, *others), file)
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise csv.Error("it has more cells than the header")
            if any(cell.strip() for cell in cells):
                yield start + reader.line_num, dict(zip(names, map(str.strip, cells), strict=False))
    except csv.Error as error:
        raise MammoqcError(f"{file}, line {start + reader.line_num}: {error}") from None


def _find_header(lines: list[str], keys: Sequence[str], file: Path) -> tuple[int, str]:
    for number, line in enumerate(lines[:MOST_TITLE_LINES]):
        delimiter = max(",;\t", key=line.count)
        if any(word_of(cell.replace('"', "")) in keys for cell in line.split(delimiter)):
            return number, delimiter
    raise MammoqcError(f"{file} needs a header that names a column {' or '.join(keys)}")


def _names(header: list[str], wanted: Sequence[str], file: Path) -> list[str]:
    names = [word_of(name) for name in header]
    for name in wanted:
        if names.count(name) > 1:
            raise MammoqcError(f"{file} has two columns named {name}")
    return names


def word_of(text: str) -> str:
    word = "_".join(text.lower().replace("-", " ").split())
    return "sop_instance_uid" if word == "sopinstanceuid" else word
