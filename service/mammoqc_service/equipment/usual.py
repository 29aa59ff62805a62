"""A device's usual sharpness, against which doubtful motion in one image is judged."""

import numpy as np
import sqlalchemy as sa

from mammoqc.detail import UsualDetail
from mammoqc.result import Result
from mammoqc_service.equipment.tables import sharpness
from mammoqc_service.store.database import Transaction

LEAST_IMAGES, _RECENT_IMAGES = 100, 400
_VALUES = ("motion_log_odds", "fine_detail_db")


def add(tx: Transaction, seq: int, result: Result) -> None:
    values = {name: result.measurements.get(name) for name in _VALUES}
    if result.device and None not in values.values():
        tx.run(sa.insert(sharpness), {"image": seq, "device": result.device, **values})


def of_device(tx: Transaction, device: str) -> UsualDetail | None:
    query = sa.select(*sharpness.c[_VALUES]).filter_by(device=device)
    rows = tx.run(query.order_by(sharpness.c.image.desc()).limit(_RECENT_IMAGES)).all()
    if len(rows) < LEAST_IMAGES:
        return None
    log_odds, detail = np.array(rows).T
    spread = 1.48 * np.median(np.abs(detail - np.median(detail)))
    return UsualDetail(float(np.median(log_odds)), float(np.median(detail)), float(spread))
