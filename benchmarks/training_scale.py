"""Training's peak memory and CPU time on an archive, and on one ten times its size.

    python -m benchmarks.training_scale [--patients 26] [--method full]

`mammoqc train` runs on drawn images, on one core, with small settings. What it keeps of each image
is too little to show at that size, so those steps then run alone, on many images without pixels.
"""

import hashlib
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from mammoqc_training.archive import Archive
from mammoqc_training.cache import entry_of
from mammoqc_training.fingerprints import write_fingerprints
from mammoqc_training.labels import Labels, Row
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import at_most, split_by_patient
from mammoqc_training.verdicts import Verdicts
from testkit.bundles import write_archive

# The full method adds only work that `teaching` bounds. Both archives pass that bound here.
SETTINGS = """
epochs = 2
network = { height = 128, width = 64, latent = 64 }
teaching = { images = 50, simulations = 100, epochs = 2, bank = 2000 }
"""


def main(patients: int = 26, listed: int = 10_000, method: str = "paper"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "small.toml").write_text(f'method = "{method}"{SETTINGS}')
        first = write_archive(folder / "first", patients)
        rest = write_archive(folder / "rest", 9 * patients, first=patients)
        show("train", 4 * patients, train([first], folder), train([first, rest], folder))

        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            runs = [pool.apply(keep_books, (count, folder)) for count in (listed, 10 * listed)]
        show("without pixels", listed, *runs)


def train(archives, folder):
    """Peak bytes and CPU seconds. The decoder processes count in the time."""
    options = ["--config", folder / "small.toml", "--out", folder / f"model-{len(archives)}"]
    process = subprocess.Popen([sys.executable, "-m", "mammoqc_cli", "train", *archives, *options])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("training failed")
    return usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime


def keep_books(count, folder):
    """List the images, match verdicts on one in fifty, split, sample and write fingerprints."""
    start = time.process_time()
    entries = [listed_image(number) for number in range(count)]
    rows = [Row(0, e.header.sop_instance_uid, "", "inlier", None, None) for e in entries[::50]]
    verdicts = Verdicts.find(Archive(entries, {}), Labels(Path("labels.csv"), rows))
    split = split_by_patient(verdicts.ordinary(entries), TrainSettings())
    at_most(split.training, 3000)
    write_fingerprints(entries, split.training, folder, folder / "model")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, time.process_time() - start


def listed_image(number):
    digest, root = hashlib.sha256(b"%d" % number).hexdigest(), "1.2.826.0.1.3680043.8.498"
    header = {
        "sop_instance_uid": f"{root}.1{number:030}",
        "series_instance_uid": f"{root}.2{number:030}",
        "study_instance_uid": f"{root}.3{number // 4:030}",
        "patient_id": f"{number // 4:010}",
        "site": "A screening site",
        "device": f"Maker Model {number % 20}",
        "view": "MLO",
        "orientation": ["A", "FR"],
    }
    facts = json.loads(
        json.dumps({"header": header, "digest": digest[:32], "blank": False, "legible": True})
    )
    return entry_of(Path(f"/archive/{number // 4}/{number}.dcm"), digest[32:], facts)


def show(what, images, small, large):
    for count, (peak, seconds) in ((images, small), (10 * images, large)):
        print(f"{what}, {count:,} images: peak {peak / 1e6:.0f} MB, {seconds:.1f} s of CPU")
    print(f"  memory x{large[0] / small[0]:.2f}, time x{large[1] / small[1]:.1f}", end=", ")
    print(f"{(large[0] - small[0]) / (9 * images):,.0f} bytes for each further image", flush=True)


if __name__ == "__main__":
    typer.run(main)
