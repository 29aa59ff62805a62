"""Whether an audit that was killed three times, and one in shards, equal an unbroken one.

python -m benchmarks.audit.interruptions SOURCE... --out FOLDER [--model MODEL]
"""

import filecmp
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import pyarrow.parquet
import typer

from .running import command, run

JOURNAL = "journals/1-of-1.sqlite"
SHARDS = 3


def main(sources: list[str], out: Annotated[Path, typer.Option()], model: Path | None = None):
    audit = ("audit", *sources, "--out")
    run(*audit, out / "unbroken", model=model)

    for share in (0.25, 0.5, 0.75):
        size = share * (out / "unbroken" / JOURNAL).stat().st_size
        kill_at(size, out / "killed" / JOURNAL, command(*audit, out / "killed", model=model))
    run(*audit, out / "killed", model=model)

    for number in range(SHARDS):
        run(*audit, out / "shards", "--shard", f"{number}/{SHARDS}", model=model)
    run("audit-merge", out / "shards")

    differences = {name: differing(out / "unbroken", out / name) for name in ("killed", "shards")}
    for name, files in differences.items():
        print(f"{name}: {', '.join(files) or 'no file'} differs from the unbroken run's")
    sys.exit(any(differences.values()))


def kill_at(size, journal, arguments):
    with subprocess.Popen(arguments) as process:
        while not (journal.exists() and journal.stat().st_size >= size):
            if process.poll() is not None:
                sys.exit("the audit ended before it could be killed")
            time.sleep(0.2)
        time.sleep(1)  # so that it holds results that are not yet stored
        process.kill()


def differing(first, second):
    names = ["results.csv", "embeddings.npy", "keep.txt", "index.html"]
    tables = [pyarrow.parquet.read_table(folder / "results.parquet") for folder in (first, second)]
    found = [name for name in names if not filecmp.cmp(first / name, second / name, shallow=False)]
    return found + ["results.parquet"] * (tables[0] != tables[1])


if __name__ == "__main__":
    typer.run(main)
