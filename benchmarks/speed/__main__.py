"""Every figure of docs/evidence/speed.md. It needs DCMTK and the extras train, demo, dev and bench.

    python -m benchmarks.speed [PART...] [--model MODEL] [--real FOLDER]

The parts are scoring, receiving, serving, writing and database; by default all run.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # read on import

from mammoqc.files import find_files
from mammoqc.starter import starter_folder

from . import database, receiving, scoring, serving, writing
from .files import make_files

PARTS = ["scoring", "receiving", "serving", "writing", "database"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--model", type=Path, help="by default the starter")
    parser.add_argument("--real", type=Path, help="a folder of DICOM files to time as well")
    parser.add_argument("--postgresql", action="store_true", help="and not SQLite")
    parser.add_argument("--scratch", type=Path, help="a folder on a real disk, with 15 GB free")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    bundle = (options.model or starter_folder()).resolve()

    with TemporaryDirectory(dir=options.scratch) as scratch:
        files = make_files(Path(scratch))
        if options.real:
            files["Real files"] = list(find_files([options.real]))
        for part in options.parts or PARTS:
            with TemporaryDirectory(dir=scratch) as name:
                folder = Path(name).resolve()
                match part:
                    case "scoring":
                        show(*scoring.measure(files, bundle))
                    case "receiving":
                        show(receiving.measure(files, folder))
                    case "serving":
                        show(*serving.measure(files, bundle, folder))
                    case "writing":
                        show(writing.measure(files, bundle, folder))
                    case "database":
                        show(database.measure(files, bundle, folder, options.postgresql))


def show(*tables: list[dict[str, object]]) -> None:
    """As Markdown."""
    for rows in tables:
        lines = [rows[0], ["---"] * len(rows[0]), *(map(_cell, row.values()) for row in rows)]
        print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.1f}" if value < 30 else f"{value:,.0f}"


if __name__ == "__main__":
    main()
