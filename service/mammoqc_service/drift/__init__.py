"""Drift: which devices are new, have shifted, or have gone silent."""

from mammoqc_service.drift.watching import watch

__all__ = ["watch"]
