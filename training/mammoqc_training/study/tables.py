"""The results of a study, as tables, and the files that show them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.pages import render
from mammoqc_training.evaluation.records import FORMAT_VERSION
from mammoqc_training.evaluation.resampling import Figure

Cell: TypeAlias = str | Mapping[str, object]  # text, or a figure


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    columns: list[str]
    rows: list[list[Cell]]


def signed(difference: Figure, percent: bool = False) -> Cell:
    return {**difference, "signed": True, "percent": percent}


def write_tables(folder: Folder, facts: dict[str, Any], tables: Sequence[Table]) -> None:
    content = {"format_version": FORMAT_VERSION, **facts}
    content["tables"] = {table.name: asdict(table) for table in tables}
    folder.write("study.json", json.dumps(content, indent=1, allow_nan=False) + "\n")
    folder.write("index.html", render("study.html", study=content))
