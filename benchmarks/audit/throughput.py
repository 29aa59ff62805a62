"""`score` and then `audit` on the same files, each from the command's start to its end.

python -m benchmarks.audit.throughput ARCHIVE NEW_FOLDER [--model MODEL]
"""

from pathlib import Path

import typer

from .running import run


def main(archive: Path, out: Path, model: Path | None = None):
    out.mkdir(parents=True)  # an earlier audit there would leave nothing to do
    for path in filter(Path.is_file, archive.rglob("*")):  # so that both find them in the cache
        path.read_bytes()
    score = run("score", archive, "--format", "jsonl", model=model)
    audit = run("audit", archive, "--out", out, model=model)
    for time, scoring, auditing in zip(("Clock", "CPU"), score, audit, strict=True):
        print(f"{time}: score {scoring:.1f} s, audit {auditing:.1f} s, {scoring / auditing:.1%}")


if __name__ == "__main__":
    typer.run(main)
