"""Time and memory to resume, find copies and report, at 100,000 and a million rows.

    python -m benchmarks.audit.scale AUDIT [--model MODEL] [--rows 100000 --rows 1000000]

The rows are made from the results in AUDIT, a finished audit of real images by that model. Each
gets an empty file, new UIDs and a random sketch, and one in fifty is a near copy. A million need
about 15 GB in the temporary folder. The times are CPU seconds, which other work hardly moves.
"""

import json
import multiprocessing
import os
import resource
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow.parquet
import typer

import mammoqc
from mammoqc_cli.audit import KEEP
from mammoqc_training.audit import findings, merging, report
from mammoqc_training.audit.copies import SKETCH_BYTES
from mammoqc_training.audit.folder import finished_journals, open_journal
from mammoqc_training.audit.journal import File
from mammoqc_training.audit.lists import Naming
from mammoqc_training.audit.rows import Scored
from mammoqc_training.audit.scoring import score_shard
from mammoqc_training.audit.shard import Shard

COPY_EVERY = 50
COPY_DISTANCE = 0.1  # more than most planted copies have
UID = "1.2.826.0.1.3680043.8.498"


def main(audit: Path, model: Path | None = None, rows: list[int] = [100_000, 1_000_000]):  # noqa: B006
    for count in rows:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            in_own_process(make_up, audit, folder, count)
            seconds, peak = in_own_process(resume, folder, model)
            table = pyarrow.parquet.read_table(
                folder / "out/results.parquet", columns=["extra_copy"]
            )
            print(f"{count:,} rows: peak {peak / 1e6:,.0f} MB")
            print(*(f"  {step}: {spent:.1f} s" for step, spent in seconds.items()), sep="\n")
            print(
                f"  copies: {np.sum(table['extra_copy'].to_numpy()):,} of {count // COPY_EVERY:,}"
            )
            for path in sorted(folder.glob("out/**/*.*")):
                print(f"  {path.name}: {path.stat().st_size / 1e6:,.1f} MB", flush=True)


def in_own_process(work, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def make_up(audit, folder, count):
    with finished_journals([audit]) as (real, *_):
        examples = [(s, json.loads(s.row), real.picture(s.name)) for s in real.stored() if s.sketch]
        numbers = real.fact("numbers")
    rng = np.random.default_rng(0)
    sketch = rng.bytes(SKETCH_BYTES)
    with open_journal(folder / "out", Shard()) as journal:
        for number, (stored, row, picture) in zip(range(count), cycle(examples)):
            if number % COPY_EVERY == COPY_EVERY - 1:
                changes = np.packbits(rng.random(8 * SKETCH_BYTES) < COPY_DISTANCE)
                sketch = (np.frombuffer(sketch, np.uint8) ^ changes).tobytes()
            else:
                sketch = rng.bytes(SKETCH_BYTES)
            own = {
                "sop_instance_uid": f"{UID}.1{number:036}",
                "series_instance_uid": f"{UID}.2{number:036}",
                "study_instance_uid": f"{UID}.3{number // 4:036}",
                "patient_key": f"{number // 8:016x}",
                "patient_from": "header",
                "pixel_digest": os.urandom(8).hex(),
            }
            text = json.dumps(row | own, separators=(",", ":")).encode()
            scored = Scored(text, numbers, False, sketch, stored.features, picture)
            journal.add(empty_file(folder / f"archive/{number // 1000}", number), scored)
        journal.commit()


def empty_file(folder, number):
    path = folder / f"{UID}.1{number:036}.dcm"
    if number % 1000 == 0:
        folder.mkdir(parents=True)
        path.touch()
    else:
        path.hardlink_to(folder / f"{UID}.1{number - 1:036}.dcm")
    return File(str(path), version=f"0 {path.stat().st_mtime_ns}")


def resume(folder, model):
    """What the command does, with a clock round each step."""
    seconds = Counter()

    def timed(step, work):
        def clocked(*arguments):
            started = time.process_time()
            answer = work(*arguments)
            seconds[step] += time.process_time() - started
            return answer

        return clocked

    findings.group_copies = timed("find copies", findings.group_copies)
    report.render, report.totals = timed("report", report.render), timed("report", report.totals)
    arguments = [str(folder / "archive")], folder / "out", mammoqc.load(model), Shard(), Naming()
    timed("resume", score_shard)(*arguments)
    timed("tables", merging.merge)([folder / "out"], folder / "out", KEEP)
    seconds["tables"] -= seconds["find copies"] + seconds["report"]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


if __name__ == "__main__":
    typer.run(main)
