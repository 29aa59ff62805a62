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
    print(f"score {score:.1f} s, audit {audit:.1f} s: {score / audit:.1%} of its throughput")


if __name__ == "__main__":
    typer.run(main)
