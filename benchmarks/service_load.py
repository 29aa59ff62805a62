"""Fifty senders at once send to `mammoqc serve`, while its memory and descriptors are watched.

    python -m benchmarks.service_load MODEL --images 20000

Each round opens 40 associations and 10 HTTP clients, and ends when all its images are scored.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import httpx

from testkit.senders import RawAssociation, data_set, image, to_bytes
from testkit.servers import PATIENCE, until
from testkit.service import Installation, Role

SENDERS, ROUNDS = 50, 10
ALLOWED_GROWTH = 1.1  # from the end of the second round, when buffers and caches have filled


def send(service: Role, number: int, count: int, everyone: Barrier) -> None:
    images = (image(seed % 8) for seed in range(count))
    if number % 5:
        with RawAssociation(service.dicom_port).associate() as wire:
            everyone.wait(PATIENCE)
            for ds in images:
                if status := wire.store(data_set(ds), ds.SOPInstanceUID):
                    sys.exit(f"C-STORE status {status:#x}")
    else:
        with httpx.Client(base_url=service.url, timeout=PATIENCE) as client:
            everyone.wait(PATIENCE)
            for ds in images:
                client.post("/v1/images", content=to_bytes(ds)).raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--images", type=int, default=20_000)
    options = parser.parse_args()
    count, totals = options.images // (SENDERS * ROUNDS), []

    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as site:
        service = site.serve(model=options.model.resolve(), keep_scored_days=0)
        print("scored  server MB  worker MB  all MB  descriptors")
        for _ in range(ROUNDS):
            everyone = Barrier(SENDERS)
            with ThreadPoolExecutor(SENDERS) as senders:
                sending = [
                    senders.submit(send, service, n, count, everyone) for n in range(SENDERS)
                ]
            for sender in sending:
                sender.result()
            until(lambda: not service.sql("SELECT 1 FROM jobs LIMIT 1"), 3600)
            scored, family = int(service.metric("images_total", status="scored")), service.family()
            server, worker = (
                p.memory_info().rss >> 20 for p in (family[0], service.local_worker())
            )
            totals.append(sum(process.memory_info().rss for process in family) >> 20)
            descriptors = sum(process.num_fds() for process in family)
            print(f"{scored:6} {server:10} {worker:10} {totals[-1]:7} {descriptors:12}", flush=True)
    if scored != count * SENDERS * ROUNDS or totals[-1] > ALLOWED_GROWTH * totals[1]:
        sys.exit("Images are missing, or memory grew.")


if __name__ == "__main__":
    main()
