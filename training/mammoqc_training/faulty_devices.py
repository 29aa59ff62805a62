"""Finding a faulty device before a model learns its fault as normal.

A fault on every image of one device is common, not rare, so nothing fitted on the archive can
notice it. The starter model never saw the archive, and can.
"""

from collections import defaultdict
from collections.abc import Sequence

import mammoqc
from mammoqc.calibration.fitting import SUSPECT_PATIENTS
from mammoqc.calibration.scoring import UNNAMED
from mammoqc.progress import tracked
from mammoqc.result import Result
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.split import at_most

ASKED = 15  # patients of each device, with one image each
FAULTY_SHARE = 0.6


def faulty_devices(entries: Sequence[Entry], cache: Cache) -> set[str]:
    by_device: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        by_device[entry.header.device or UNNAMED].setdefault(entry.patient, entry)
    starter, faulty = mammoqc.load(), set()
    for device, images in tracked(by_device.items(), "Checking devices", len(by_device)):
        if len(images) >= SUSPECT_PATIENTS:
            cases = [cache.case(entry) for entry in at_most(list(images.values()), ASKED)]
            faults = sum(_shows_a_fault(found.result) for found in starter.assess_cases(cases))
            if faults >= FAULTY_SHARE * len(cases):
                faulty.add(device)
    return faulty


def _shows_a_fault(result: Result) -> bool:
    """An unfamiliar look is no fault: one must be named, and be likelier than not."""
    return any(hint.kind == "fault" and hint.confidence > 0.5 for hint in result.hints)
