"""Drift."""

from mammoqc_service.storage import Storage


def watch(storage: Storage) -> None:
    pass
