"""From the last byte of a full-size image to its advice on the room page, in Chromium.

    python -m benchmarks.room_latency [--model MODEL] [--images N] [--postgresql]

The service runs with its defaults. It is measured idle, and then while a backfill of full-size
JPEG 2000 images, the slowest to decode, keeps its queue filled. The sender and the browser share
the cores with it.
"""

import argparse
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event
from typing import NamedTuple

from playwright.sync_api import Page, expect
from pydicom import Dataset, dcmread, uid

from mammoqc.starter import starter_folder
from testkit.browser import chromium, watched_page
from testkit.screening import DEVICE, Woman
from testkit.senders import RawAssociation, data_set
from testkit.servers import PostgreSQL, until
from testkit.service import Installation, Role

from .speed.files import JPEG_2000, enlarged_films, make_files

QUEUED = 16  # the backfill's images that wait, which is more than a worker claims
# Notes the time of the frame that draws a view's result. The headline changes in the same frame.
WATCH = """() => {
  window.shown = new Promise((resolve, reject) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(".room-view svg")) return;
      observer.disconnect();
      requestAnimationFrame(() => resolve(Date.now()));
    });
    observer.observe(document.body, { childList: true, subtree: true });
    setTimeout(reject, 60000);
  });
}"""


class Times(NamedTuple):
    """Seconds after the last byte."""

    stored: float
    scored: float
    shown: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="by default the starter")
    parser.add_argument("--images", type=int, default=20, help="live ones, for each row")
    parser.add_argument("--postgresql", action="store_true", help="and not SQLite")
    options = parser.parse_args()
    films = enlarged_films()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        settings = {"model": options.model or starter_folder(), "bulk_aes": "ARCHIVE"}
        if options.postgresql:
            settings["database_url"] = stack.enter_context(PostgreSQL()).new_database()
        service = stack.enter_context(Installation(folder, **settings)).serve()
        page = stack.enter_context(watched_page(stack.enter_context(chromium()), service.url))
        page.goto(f"/#/room?device={DEVICE}")

        def measure(count: int) -> list[Times]:
            views = zip(range(count), cycle(films))
            return [_time_one(service, page, Woman().image(f"L{v}", films[v])) for _, v in views]

        measure(2)  # each decoder reads its first file
        print("Seconds after the last byte, as the median (and the slowest):")
        _report("Idle", measure(options.images))
        with _backfill(service, dcmread(make_files(folder)[JPEG_2000][0])):
            done, started = service.metric("backfilled_total"), time.monotonic()
            busy = measure(options.images)
            rate = (service.metric("backfilled_total") - done) / (time.monotonic() - started)
        _report(f"In a backfill of {rate:.1f} images a second", busy)


def _report(name: str, times: list[Times]) -> None:
    steps = zip(Times._fields, zip(*times, strict=True), strict=True)
    cells = (f"{step} {median(values):.2f} ({max(values):.2f})" for step, values in steps)
    in_time = sum(one.shown < 1 for one in times)
    print(f"{name}: {', '.join(cells)}. {in_time} of {len(times)} within a second.", flush=True)


def _time_one(service: Role, page: Page, ds: Dataset) -> Times:
    data = data_set(ds)
    time.sleep(random.uniform(0.2, 0.6))  # so that images come at any moment of the page's wait
    page.evaluate(WATCH)
    with RawAssociation(service.dicom_port).associate() as wire:
        wire.send_image(data, ds.SOPInstanceUID)
        last_byte = time.time()
        if wire.status():
            raise SystemExit("an image was refused")
        stored = time.time()
    shown = page.evaluate("window.shown") / 1000
    scored = datetime.fromisoformat(service.result(ds.SOPInstanceUID)["finished_at"]).timestamp()
    service.http.delete(f"/v1/room/studies/{ds.StudyInstanceUID}").raise_for_status()
    expect(page.locator(".room-view")).to_have_count(0)
    return Times(*(moment - last_byte for moment in (stored, scored, shown)))


@contextmanager
def _backfill(service: Role, ds: Dataset) -> Iterator[None]:
    stop = Event()

    def waiting() -> int:
        """By the log, which costs the service nothing to read."""
        return len(service.events("received")) - len(service.events("scored"))

    def send() -> None:
        with RawAssociation(service.dicom_port, uid.JPEG2000Lossless, "ARCHIVE") as wire:
            wire.associate()
            while not stop.wait(0 if waiting() < QUEUED else 0.05):
                if waiting() < QUEUED:
                    ds.SOPInstanceUID, ds.StudyInstanceUID = uid.generate_uid(), uid.generate_uid()
                    wire.store(data_set(ds), ds.SOPInstanceUID)

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        try:
            until(lambda: service.metric("backlog") >= QUEUED - 2)
            yield
        finally:
            stop.set()
    sending.result()


if __name__ == "__main__":
    main()
