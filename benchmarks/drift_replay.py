"""Replay an archive through the service's drift tracker, as it is and with a machine changed.

    python -m benchmarks.drift_replay ARCHIVE MODEL CACHE [--orders 10] [--changes NAME...]

ARCHIVE holds labels.csv, with the columns path, patient and machine. Each image is scored once,
and CACHE keeps what drift needs of it. On each large machine some 200 images are changed, and
the others come before them.
"""

import argparse
import csv
import json
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import mammoqc
from mammoqc.calibration.profile import profile, signals
from mammoqc.calibration.scoring import Device
from mammoqc.reading import read
from mammoqc_service.drift.tracker import ImageSignals, Tracker

CHANGED, LEAST_UNCHANGED = 200, 80
GREY = np.arange(256.0)
CHANGES = {
    "unchanged": GREY,
    "gamma-1.15": 255 * (GREY / 255) ** 1.15,
    "stretch-1.25": 96 + 1.25 * (GREY - 96),
    "stretch-1.5": 96 + 1.5 * (GREY - 96),
    "flatten-0.8": 0.8 * GREY,
}


def measure(model, archive, rows, change, cache):
    """Each row's device and sample, by its path."""
    file = cache / f"{model.id}-{change}.jsonl"
    table = np.clip(CHANGES[change], 0, 255).round().astype(np.uint8)
    with file.open("a+") as lines:
        lines.seek(0)
        known = {found["path"]: found for found in map(json.loads, lines)}
        for path in (row["path"] for row in rows if row["path"] not in known):
            image = read(archive / path)
            (seen,) = model.assess([replace(image, pixels=table[image.pixels])])
            known[path] = {"path": path, "device": seen.result.device, "score": seen.result.score}
            known[path] |= {"levels": seen.levels.tolist(), "features": seen.features.tolist()}
            print(json.dumps(known[path]), file=lines)

    def sample(row, found):
        vectors = signals(*(np.float32(found[name]) for name in ("levels", "features")))
        return found["device"], ImageSignals(0, row["patient"], model.id, found["score"], **vectors)

    return {row["path"]: sample(row, known[row["path"]]) for row in rows}


def split(rows):
    """The images before the change, and those after it. No patient is in both."""
    patients = sorted({row["patient"] for row in rows})
    random.Random(0).shuffle(patients)
    later = []
    for patient in patients:
        if len(later) < CHANGED:
            later += [row for row in rows if row["patient"] == patient]
    return [row for row in rows if row not in later], later


def ordered(rows, order):
    """Order 0 is the archive's, 1 parts each woman's views, and the others shuffle the women."""
    rng, key = random.Random(order), "path" if order == 1 else "patient"
    places = {row[key]: rng.random() for row in rows}
    return sorted(rows, key=lambda row: places[row[key]]) if order else rows


def replay(samples, calibration):
    """After how many images the device had shifted, if it did, and the greatest distance."""
    tracker, greatest = Tracker(), 0
    tracker.meet(samples[0].model, calibration)
    for count, sample in enumerate(samples, 1):
        tracker.add(sample)
        greatest = max([greatest, *tracker.finding.distances.values()])
        if tracker.finding.shifted:
            return count, greatest
    return None, greatest


def summary(runs, before=0, most=CHANGED):
    raised = sorted(count - before for count, _ in runs if count and count - before <= most)
    if not raised:
        return f"none of {len(runs)} (greatest distance {max(far for _, far in runs):.1f})"
    after = f"{raised[0]} to {raised[-1]}, median {np.median(raised):.0f}"
    return f"{len(raised)} of {len(runs)}, after {after}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("archive", "model", "cache"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--orders", type=int, default=10)
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=list(CHANGES))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    model, orders = mammoqc.load(options.model), range(options.orders)
    machines = defaultdict(list)
    with (options.archive / "labels.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            machines[row["machine"]].append(row)

    def samples(rows, measured, order=0):
        return [measured[row["path"]][1] for row in ordered(rows, order)]

    for machine, rows in sorted(machines.items()):
        plain = measure(model, options.archive, rows, "unchanged", options.cache)
        device, _ = plain[rows[0]["path"]]
        calibration = model.bundle.manifest.calibration.devices.get(device)
        print(f"Machine {machine}, {len(rows)} images")
        if "unchanged" in options.changes:
            runs = [replay(samples(rows, plain, order), calibration) for order in orders]
            print(f"  all of them unchanged: {summary(runs, most=len(rows))}", flush=True)
        if len(rows) < CHANGED + LEAST_UNCHANGED:
            continue

        earlier, later = split(rows)
        pairs = (
            (s.study, {"levels": s.levels, "features": s.features}) for s in samples(earlier, plain)
        )
        profiled = Device(images=0, patients=0, shifts={}, suspect=[], profile=profile(pairs))
        for change in options.changes:
            changed = measure(model, options.archive, later, change, options.cache)
            runs = [
                replay(samples(earlier, plain, o) + samples(later, changed, o), calibration)
                for o in orders
            ]
            print(f"  {change:13} after {len(earlier)} images: {summary(runs, len(earlier))}")
            runs = [replay(samples(later, changed, order), profiled) for order in orders]
            print(f"  {change:13} with those as its calibration: {summary(runs)}", flush=True)


if __name__ == "__main__":
    main()
