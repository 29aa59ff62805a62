"""Delivery."""

import threading

from mammoqc_service.storage import Storage


def keep_delivering(storage: Storage, stop: threading.Event) -> None:
    stop.wait()
