"""By default an archive gets results only for recent studies that it can have sent itself."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta

import pytest

from mammoqc_service.store.jobs import Priority
from mammoqc_service.studies.tables import details, patients
from testkit.bench import FAILED, FAULTY


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days):%Y%m%d}"


@pytest.mark.parametrize(
    ("route", "dates", "settings", "delivered"),
    [
        ("dicom", {"StudyDate": days_ago(29)}, {}, True),
        ("dicomweb", {}, {}, True),
        ("rest", {}, {}, False),
        ("rest", {}, {"deliver_uploads": True}, True),
        ("dicom", {"StudyDate": days_ago(33)}, {}, False),
        ("dicomweb", {"StudyDate": "20090301"}, {}, False),
        ("dicom", {"StudyDate": "20090301"}, {"deliver_backfill": True}, False),
        ("dicom", {"StudyDate": "20090301"}, {"deliver_max_age_days": 36500}, True),
        ("dicom", {"StudyDate": ""}, {}, False),
        ("dicom", {"StudyDate": "", "ContentDate": days_ago(0)}, {}, True),
        ("dicom", {"StudyDate": ""}, {"deliver_max_age_days": 36500}, True),
    ],
)
def test_what_an_archive_gets(open_bench, archive, hook, route, dates, settings, delivered):
    bench = open_bench(pacs=archive.address, webhooks=hook.url, **settings)
    bench.submit(bench.image(**dates), route=route)
    assert [bool(row.patient_key) for row in bench.rows(details)] == [delivered]
    assert len(bench.rows(patients)) == delivered
    bench.score(FAULTY)
    bench.deliver()
    assert (len(archive.files), len(hook.requests)) == (3 * delivered, 2)


def test_a_backfill_that_is_to_be_delivered_may_be_old(open_bench, archive):
    bench = open_bench(pacs=archive.address, deliver_backfill=True)
    bench.add(priority=Priority.BULK, StudyDate="20090301")
    bench.deliver()
    assert len(archive.files) == 3


def test_an_uploaded_copy_takes_no_archive_away_and_corrects_its_patient(open_bench, archive, hook):
    bench = open_bench(pacs=archive.address, webhooks=hook.url)
    corrected = deepcopy(bench.add(FAILED, PatientName="Wrong^Name"))
    corrected.PatientName = "Right^Name"
    bench.submit(corrected, route="rest")
    bench.score(FAULTY)
    bench.deliver()
    assert [str(ds.PatientName) for ds in archive.received()] == ["Right^Name"] * 3
