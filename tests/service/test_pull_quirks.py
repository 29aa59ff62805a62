"""`mammoqc pull` against archives that misbehave in ways that Orthanc does not."""

import errno
import threading
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pynetdicom import AE, evt

from mammoqc_service.pull import arrivals, pace, proposals
from mammoqc_service.pull.pace import Hours, Pace
from mammoqc_service.pull.pacs import Answer
from mammoqc_service.pull.studies import StudyFinder
from testkit.images import item
from testkit.pulling import TITLE, archived, missed, pull, study, uids
from testkit.senders import EXPLICIT, MAMMOGRAM, store
from testkit.servers import PATIENCE, free_port

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
DAY = date(2024, 1, 2)


class Index:
    """One day's studies, as pairs of time and patient, behind a cap."""

    def __init__(self, studies, cap, manner, ignored=(), fold=str):
        self.rows = [(*row, item(StudyInstanceUID=f"1.{n}")) for n, row in enumerate(studies)]
        self.cap, self.manner, self.ignored, self.fold = cap, manner, ignored, fold
        self.asked = 0

    def find(self, level, keys):
        self.asked += 1
        rows, keys = self.rows, {key: keys[key] for key in keys if key not in self.ignored}
        if times := keys.get("StudyTime"):
            low, high = times.split("-")
            rows = [row for row in rows if row[0] and low <= row[0] <= (high or "3")]
        if pattern := keys.get("PatientID", "").replace("[", "[[]"):
            rows = [row for row in rows if fnmatchcase(self.fold(row[1]), self.fold(pattern))]
        matches = [row[2] for row in rows]
        if "-" in keys["StudyDate"]:
            matches.append(item(StudyInstanceUID="2.1"))  # of the next day
        if len(matches) <= self.cap:
            return Answer(matches, 0)
        if self.manner == "refuses":
            return Answer([], 0xA700)
        return Answer(matches[: self.cap], {"admits": 0xFE00, "hides": 0}[self.manner])

    def listing(self):
        return StudyFinder(self, ["MG"]).of_day(DAY)


MANNERS = ("admits", "refuses", "hides")
TIMES = st.times().map(lambda time: time.isoformat().replace(":", ""))
PATIENTS = st.text("01aA-", min_size=1, max_size=2)


@settings(max_examples=30)
@given(
    st.lists(st.tuples(TIMES | st.sampled_from(["", "12", "000000"]), PATIENTS), max_size=30),
    st.integers(10, 14),
    st.sampled_from(MANNERS),
    st.sampled_from([(), ("StudyTime",), ("PatientID",)]),
    st.sampled_from([str, str.lower]),
)
def test_a_day_is_listed_whole_or_said_not_to_be(studies, cap, manner, ignored, fold):
    if "PatientID" in ignored:  # then nothing could show a study that has no time
        studies = [(time or "08", patient) for time, patient in studies]
    listing = Index(studies, cap, manner, ignored, fold).listing()
    times = {time.ljust(6, "0")[:6] for time, _ in studies if time}
    told_apart_by_time = len(times) == len(studies) and "StudyTime" not in ignored
    if len(studies) < cap or told_apart_by_time:
        assert listing.gap is None
    assert listing.gap or listing.studies.keys() == {f"1.{n}" for n in range(len(studies))}


@pytest.mark.parametrize("manner", MANNERS)
@pytest.mark.parametrize(
    "studies",
    [
        [(f"09{n:02}00", "one") for n in range(35)],
        [("", f"P{n:03}") for n in range(35)],
        [("000000", f"P{n:03}") for n in range(35)],
        [(f"09{n:02}" if n < 10 else "", f"P{n:03}") for n in range(35)],
    ],
    ids=["one patient", "no times", "one time", "the last have no time"],
)
def test_a_capped_day_is_found_in_pieces(studies, manner):
    listing = Index(studies, 10, manner).listing()
    assert (len(listing.studies), listing.gap) == (35, None)


@pytest.mark.parametrize("manner", MANNERS)
def test_studies_that_no_key_tells_apart_are_a_gap(manner):
    assert Index([("0900", "one")] * 11, 10, manner).listing().gap
    deaf = Index(
        [(f"09{n:02}", f"P{n}") for n in range(11)], 10, manner, ("StudyTime", "PatientID")
    )
    assert deaf.listing().gap
    assert deaf.asked < 100


def test_a_pacs_without_a_cap_is_asked_little():
    index = Index([(f"{8 + n // 60:02}{n % 60:02}", f"P{n}") for n in range(500)], 10**6, "hides")
    assert index.listing().gap is None
    assert index.asked == 2


class Quirky:
    """A PACS whose answers a test can bend, through `listed` and `sent`."""

    def __init__(self):
        self.images, self.retrievals, self.port = [], [], free_port()
        self.address = f"QUIRKY@127.0.0.1:{self.port}"
        self.listed = lambda query, matches: ((0xFF00, match) for match in matches)
        self.sent = lambda query, images: images
        self.ae = AE("QUIRKY")
        self.ae.add_supported_context(MAMMOGRAM, EXPLICIT, scu_role=True, scp_role=True)
        for model in (proposals.FIND, proposals.GET):
            self.ae.add_supported_context(model)
        handlers = [(evt.EVT_C_FIND, self._find), (evt.EVT_C_GET, self._get)]
        self.ae.start_server(("127.0.0.1", self.port), block=False, evt_handlers=handlers)

    def _matching(self, query):
        keys = [key for key in query.dir() if key.endswith("InstanceUID") and query.get(key)]
        return [ds for ds in self.images if all(ds.get(key) == query.get(key) for key in keys)]

    def _find(self, event):
        query = event.identifier
        key = {"STUDY": "Study", "SERIES": "Series", "IMAGE": "SOP"}[query.QueryRetrieveLevel]
        found = {ds.get(f"{key}InstanceUID"): ds for ds in self._matching(query)}
        matches = [item(**{k: ds.get(k) for k in query.dir() if k in ds}) for ds in found.values()]
        yield from self.listed(query, matches)

    def _get(self, event):
        self.retrievals.append(query := event.identifier)
        images = self.sent(query, self._matching(query))
        yield len(images)
        yield from ((0xFF00, ds) for ds in images)


@pytest.fixture
def pacs():
    server = Quirky()
    yield server
    server.ae.shutdown()


def fetch(pacs, folder, *options):
    return pull(pacs.address, "--out", folder, "--from", DAY, "--to", DAY, *options)


def refusing(level):
    failure = item(Status=0xC000, ErrorComment="no access to HUSH-77")

    def listed(query, matches):
        if query.QueryRetrieveLevel == level:
            return [(failure, None)]
        return [(0xFF00, match) for match in matches]

    return listed


def test_success_without_the_image_is_not_believed(pacs, tmp_path):
    pacs.images = study(3, one_series=True)
    pacs.sent = lambda query, images: [ds for ds in images if ds is not pacs.images[1]]
    run = fetch(pacs, tmp_path)
    assert run.code == 1
    assert "1 of a series' images did not arrive (status 0000)" in run.said


@pytest.mark.parametrize("level", ["SERIES", "IMAGE"])
def test_what_cannot_be_listed_is_fetched_whole_and_held_to_its_counts(pacs, tmp_path, level):
    pacs.images, pacs.listed = study(2, one_series=True), refusing(level)
    assert fetch(pacs, tmp_path / "all").code == 0
    assert uids(archived(tmp_path / "all")) == uids(pacs.images)

    pacs.images[1].SOPClassUID = uid.MRImageStorage  # which this PACS fails to send
    assert "neither lists nor sends all" in fetch(pacs, tmp_path / "failed").said
    pacs.images.pop()
    pacs.images[0].NumberOfSeriesRelatedInstances = pacs.images[0].NumberOfStudyRelatedInstances = 2
    assert "neither lists nor sends all" in fetch(pacs, tmp_path / "short").said


def test_a_pacs_that_cannot_send_single_images_sends_the_series(pacs, tmp_path):
    pacs.images = study(1, one_series=True)
    pacs.sent = lambda query, images: images if query.QueryRetrieveLevel == "SERIES" else []
    assert fetch(pacs, tmp_path).code == 0
    same = {key: pacs.images[0].get(key) for key in ("StudyInstanceUID", "SeriesInstanceUID")}
    pacs.images += study(1, **same)
    assert "1 stored, 1 done before" in fetch(pacs, tmp_path).said


def test_a_day_that_is_refused_is_missed(pacs, tmp_path):
    pacs.images, pacs.listed = study(1), refusing("STUDY")
    assert "does not list the day's studies (status C000)" in fetch(pacs, tmp_path).said
    assert missed(tmp_path) == [("2024-01-02", "")]


def test_a_uid_is_neither_a_path_nor_a_pattern_nor_a_formula(pacs, tmp_path):
    path = study(1, StudyInstanceUID="../../up", SeriesInstanceUID="/", SOPInstanceUID="../a")
    pacs.images = path + study(1, StudyInstanceUID="=*") + study(1, StudyInstanceUID="")
    folder = tmp_path / "a" / "b"
    assert fetch(pacs, folder).code == 1
    assert uids(archived(tmp_path)) == uids(archived(folder)) == ["../a"]
    assert [query.StudyInstanceUID for query in pacs.retrievals] == ["../../up"]
    assert missed(folder) == [("2024-01-02", "'=*"), ("2024-01-02", "")]


def test_one_uid_in_two_series_is_two_images(pacs, tmp_path):
    pacs.images = study(2, SOPInstanceUID="1.2.3")
    assert fetch(pacs, tmp_path).code == 0
    assert len({ds.PixelData for ds in archived(tmp_path)}) == 2


def test_only_what_was_asked_for_is_kept(pacs, tmp_path):
    wanted = study(1)
    pacs.images = wanted + study(1, StudyDate="20200101")  # this PACS ignores dates
    pacs.sent = lambda query, images: pacs.images
    assert fetch(pacs, tmp_path).code == 0
    assert uids(archived(tmp_path)) == uids(wanted)


def test_the_move_port_takes_nothing_unasked(pacs, tmp_path):
    port, answers = free_port(), []

    def listed(query, matches):
        answers.extend(store(port, study(1)[0], called=title) for title in (TITLE, "OTHER"))
        return []

    pacs.listed = listed
    assert fetch(pacs, tmp_path, "--move-port", port).code == 0
    assert answers == [arrivals.NOT_ASKED_FOR, None]


def test_a_method_that_the_pacs_lacks_is_named(pacs, tmp_path):
    pacs.images = study(1)
    assert "Leave out --move-port" in fetch(pacs, tmp_path, "--move-port", free_port()).said


def test_a_retrieval_that_stalls_is_given_up_and_made_again(pacs, tmp_path):
    pacs.images, ended = study(1), threading.Event()

    def sent(query, images):
        if len(pacs.retrievals) == 1:
            ended.wait(PATIENCE)
        ended.set()
        return images

    pacs.sent = sent
    run = fetch(pacs, tmp_path, "--timeout", 2)
    assert run.code == 0, run.said
    assert uids(archived(tmp_path)) == uids(pacs.images)


def test_an_image_that_cannot_be_written_is_not_kept_in_part(pacs, tmp_path, monkeypatch):
    pacs.images, opened = study(1), Path.open
    size = len(pacs.images[0].PixelData)
    for limit, status in ((size, "status A702"), (size // 3, "no answer")):  # the second aborts
        with monkeypatch.context() as patch:
            patch.setattr(arrivals, "LARGEST_BYTES", limit)
            assert f"did not arrive ({status})" in fetch(pacs, tmp_path).said

    def full(path, mode="r", **options):
        if mode == "r+b":
            raise OSError(errno.ENOSPC, "No space left on device")
        return opened(path, mode, **options)

    monkeypatch.setattr(Path, "open", full)
    assert "No space left" in fetch(pacs, tmp_path).said
    assert not archived(tmp_path)
    assert not list((tmp_path / ".mammoqc-pull" / "arriving").iterdir())


@pytest.mark.parametrize(
    ("hours", "at", "wait"),
    [
        ("19:00-06:30", "23:00", 0),
        ("19:00-06:30", "06:29", 0),
        ("19:00-06:30", "06:30", 12.5),
        ("1:00-5:00", "00:30", 0.5),
        ("1:00-5:00", "23:00", 2),
        ("00:00-24:00", "12:00", 0),
    ],
)
def test_hours(hours, at, wait):
    now = datetime.fromisoformat(f"{DAY}T{at}")
    assert Hours.parse(hours).seconds_until_open(now) == wait * 3600


def test_the_pace_keeps_to_the_rate_and_the_hours(monkeypatch):
    class Clock:
        seconds = 0

        def monotonic(self):
            return self.seconds

        def sleep(self, seconds):
            self.seconds += seconds

        def now(self):
            return self

        def astimezone(self):
            return datetime.fromtimestamp(self.seconds, UTC)

    clock, hung_up, starts = Clock(), [], []
    monkeypatch.setattr(pace, "time", clock)
    monkeypatch.setattr(pace, "datetime", clock)
    paced = Pace(60, Hours.parse("00:00-00:01"), lambda: hung_up.append(clock.seconds))
    for images in (4, 55, 1, 2, 1):
        paced.wait()
        starts.append(clock.seconds)
        clock.sleep(0.5)
        paced.spend(images)
    assert starts == [0, 4, 59, 86400, 86402]
    assert hung_up == [4.5, 60]
