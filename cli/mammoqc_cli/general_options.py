"""The options that stand before any subcommand."""

import io
import os
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from dotenv.parser import parse_stream
from typer import Exit, Option

from mammoqc.errors import MammoqcError


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mammoqc {version('mammoqc')}")
        raise Exit


def general_options(
    env_file: Annotated[
        Path | None,
        Option(help="A file of NAME=VALUE lines. Variables that are set already win over it."),
    ] = None,
    _: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    if env_file:
        for name, value in read_variables(env_file).items():
            os.environ.setdefault(name, value)


def read_variables(file: Path) -> dict[str, str]:
    """A line that cannot be read is refused, because it could be one that restricts access."""
    try:
        content = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise MammoqcError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    variables: dict[str, str] = {}
    for line in parse_stream(io.StringIO(content)):
        text = line.original.string  # with the empty lines before it; it can hold a secret
        number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if line.error or (line.key and line.value is None):
            raise MammoqcError(f"{file}, line {number}: write it as NAME=VALUE")
        if line.key in variables:
            raise MammoqcError(
                f"{file}, line {number}: {line.key} is set twice. "
                "Give a list on one line, with commas between its items."
            )
        if line.key:
            variables[line.key] = line.value or ""
    return variables
