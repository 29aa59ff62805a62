"""Which study a room page shows."""

from datetime import UTC, datetime, timedelta

import pytest
from pydicom import uid

from mammoqc_service.pipeline import erasing
from mammoqc_service.room import arrivals, screen
from mammoqc_service.room.arrivals import Room
from mammoqc_service.store import images
from mammoqc_service.store.jobs import Priority
from mammoqc_service.studies import decisions
from testkit.bench import FAULTY, PASSED, Bench
from testkit.screening import DEVICE, SITE
from testkit.wrong_clock import stop_clock

ANNA, BERTA, CLARA = (uid.generate_uid() for _ in range(3))


@pytest.fixture
def bench(open_intake):
    return Bench(open_intake())


def take(bench, study, time, **attributes):
    today = f"{datetime.now(UTC):%Y%m%d}"
    facts = {"StudyInstanceUID": study, "AcquisitionDate": today, "AcquisitionTime": time}
    return bench.add(PASSED, **facts | attributes)


def look(bench, site=None):
    with bench.database.read() as tx:
        return screen.screen(tx, Room(device=DEVICE, site=site), bench.storage.settings)


def shown(bench, site=None):
    study = look(bench, site).study
    return study and study.study_instance_uid


def test_only_a_later_live_image_of_this_device_takes_the_page(bench):
    take(bench, ANNA, "090000")
    take(bench, BERTA, "091000")
    take(bench, ANNA, "090100")  # held up on its way
    take(bench, CLARA, "120000", AcquisitionDate="20200102")  # a prior
    take(bench, CLARA, "092000", priority=Priority.BULK)
    take(bench, CLARA, "092100", DeviceSerialNumber="2")
    assert (shown(bench), shown(bench, SITE), shown(bench, "Elsewhere")) == (BERTA, BERTA, None)
    take(bench, ANNA, "093000")  # called back
    assert shown(bench) == ANNA
    with bench.database.write() as tx:
        erasing.erase(tx, images.numbers_of_study(tx, ANNA))
    assert shown(bench) is None


def test_the_page_clears_until_another_image_comes(bench, monkeypatch):
    take(bench, ANNA, "090000")
    with bench.database.write() as tx:
        arrivals.clear(tx, ANNA)
    assert shown(bench) is None
    take(bench, ANNA, "090100")
    assert len(look(bench).study.repeats) == 1
    stop_clock(monkeypatch, datetime.now(UTC) + timedelta(seconds=301))
    assert shown(bench) is None


def test_the_version_changes_with_what_is_shown_and_with_nothing_else(bench):
    versions = [look(bench).version]
    seq = bench.submit(bench.image("LCC"))
    versions.append(look(bench).version)
    bench.score(FAULTY)
    versions.append(look(bench).version)
    for decide in (
        lambda tx: decisions.set_no_repeat_reason(tx, images.row(tx, seq), "declined"),
        lambda tx: decisions.set_missing_reason(tx, bench.study, "LMLO", "declined"),
        lambda tx: decisions.set_dismissed(tx, images.row(tx, seq), dismissed=True),
    ):
        with bench.database.write() as tx:
            decide(tx)
        versions.append(look(bench).version)
    assert len(set(versions)) == len(versions)
    take(bench, ANNA, "090000", DeviceSerialNumber="2")
    assert look(bench).version == versions[-1]
