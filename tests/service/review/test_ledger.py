"""The worklist and the overview on both databases, against a plain account of what happened."""

import random
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from scipy.stats import binomtest

from mammoqc.result import Result
from mammoqc_service.pipeline import erasing, upkeep
from mammoqc_service.review import ledger, overview, verdicts, worklist
from mammoqc_service.review.tables import cases, daily_counts
from mammoqc_service.review.tables import verdicts as verdict_rows
from mammoqc_service.review.verdicts import Opinion
from mammoqc_service.review.worklist import WorklistFilters
from mammoqc_service.settings import Settings
from mammoqc_service.store import migrations, schema
from mammoqc_service.store.database import Database
from testkit.verdicts import EXPECTED, FAILED, PASSED, SKIPPED, add, arrive, flagged, score

START = datetime(2024, 1, 3, 12, tzinfo=UTC)
RESULTS = [*[PASSED] * 4, FAILED, SKIPPED, flagged(), flagged("implant", "paddle"), EXPECTED]
SITES, DEVICES = ["north", "south", None], ["a", "b", None]
SCORED = {"flagged", "expected", "passed"}
LABELS = ["outlier", "inlier", "uncertain"]


@dataclass
class Image:
    id: str
    received_at: datetime
    site: str | None
    device: str | None
    result: Result | None = None
    label: str | None = None
    category: str | None = None

    @property
    def hints(self):
        flag = self.result and self.result.flagged
        return ([hint.category for hint in self.result.hints] or ["other"]) if flag else []

    @property
    def shown_in(self):
        if self.result is None or self.result.status != "scored":
            return {self.result.status if self.result else "queued"}
        if self.result.flagged:
            return {"expected" if self.result is EXPECTED else "flagged"}
        return {"passed", "sampled"} if self.id < "8" else {"passed"}

    def fits(self, filters):
        states = [None, "judged", self.label] if self.label else [None, "open"]
        return (
            filters.show in self.shown_in
            and filters.state in states
            and filters.category in (None, self.category, *self.hints)
            and filters.first_hint in (None, *self.hints[:1])
            and filters.site in (None, self.site or "unknown")
            and filters.device in (None, self.device or "unknown")
            and (filters.since is None or self.received_at >= filters.since)
            and (filters.until is None or self.received_at < filters.until)
        )


@pytest.fixture
def database(open_intake):
    return open_intake().storage.database


@pytest.fixture
def history(database):
    """Images arrive, are scored, scored again, judged and erased, in any order."""
    choices, known = random.Random(0), {}
    with database.write() as tx:
        ledger.set_sample_share(tx, 0.5)
        for step in range(500):
            act = choices.choice(["arrive"] * 4 + ["score", "withdraw", "erase"] + ["judge"] * 6)
            if act == "arrive" or not known:
                facts = {"site": choices.choice(SITES), "device": choices.choice(DEVICES)}
                facts["id"] = f"{choices.getrandbits(128):032x}"
                facts["received_at"] = START + timedelta(hours=5 * step)
                known[seq := arrive(tx, **facts)] = Image(**facts)
                act = "score" if choices.random() < 0.9 else "wait"
            else:
                seq = choices.choice(list(known))
            image = known[seq]
            if act == "score":
                score(tx, seq, result := choices.choice(RESULTS))
                if not (result is FAILED and image.shown_in & SCORED):
                    image.result = result  # a failed rescoring replaces no score
            elif act == "judge" and image.shown_in & SCORED:
                image.label = choices.choice(LABELS)
                image.category = "pacemaker" if image.label == "outlier" else None
                verdicts.give(tx, seq, "token:a", Opinion(label=image.label, category="pacemaker"))
            elif act == "withdraw":
                image.label = image.category = None
                verdicts.withdraw(tx, seq, "token:a")
            elif act == "erase":
                erasing.erase(tx, [seq])
                del known[seq]
    return known


def listed(tx, filters, limit=100):
    found, before = [], None
    while True:
        seqs, before = worklist.page(tx, filters, before, limit)
        found += seqs
        if before is None:
            return found


def test_any_filters_list_each_match_once_and_newest_first(database, history, monkeypatch):
    monkeypatch.setattr(worklist, "STRIDES", (3, 11))
    choices, matched = random.Random(1), 0

    def sometimes(*values):
        return choices.choice(values) if choices.random() < 0.3 else None

    with database.read() as tx:
        for show in get_args(worklist.Show) * 15:
            filters = WorklistFilters(
                show=show,
                state=sometimes("open", "judged", *LABELS),
                category=sometimes("implant", "paddle", "pacemaker", "other"),
                first_hint=sometimes("implant", "paddle", None, None),
                site=sometimes("north", "unknown", "nowhere"),
                device=sometimes("a", "unknown"),
                since=sometimes(START + timedelta(days=20), START + timedelta(days=900)),
                until=sometimes(START, START + timedelta(days=70), START + timedelta(days=900)),
            )
            expected = [seq for seq in reversed(history) if history[seq].fits(filters)]
            assert listed(tx, filters, choices.choice([2, 100])) == expected, filters
            matched += bool(expected)
            for pool, count in worklist.waiting(tx, filters).items():
                waiting = filters.model_copy(update={"show": pool, "state": "open"})
                assert count == sum(image.fits(waiting) for image in history.values())
    assert matched > 25


def test_one_request_looks_through_a_bounded_stretch(database, monkeypatch):
    monkeypatch.setattr(worklist, "STRIDES", (4, 4))
    with database.write() as tx:
        wanted = add(tx, PASSED, site="north", view="MLO")
        for _ in range(12):
            add(tx, PASSED, site="north", view="CC")
            add(tx, PASSED, site="south", view="MLO")
        rare = WorklistFilters(show="passed", site="north", view="MLO")
        found, cursor = worklist.page(tx, rare, None, 10)
        assert found == []
        assert worklist.page(tx, rare, cursor, 10) == ([wanted], None)
        # The index of a site that has no image ends the search at once.
        assert worklist.page(tx, WorklistFilters(show="passed", site="east"), None, 10) == (
            [],
            None,
        )


def counts(images):
    def count(show, *labels):
        shows = {show, "expected"} if show == "flagged" and labels != (None,) else {show}
        return sum(bool(shows & i.shown_in) and (not labels or i.label in labels) for i in images)

    return {
        "scored": count("flagged") + count("passed"),
        "flagged": count("flagged"),
        "confirmed": count("flagged", "outlier"),
        "dismissed": count("flagged", "inlier"),
        "unsure": count("flagged", "uncertain"),
        "open": count("flagged", None),
        "expected": count("expected", None),
        "recorded_misses": count("passed", "outlier"),
        "checked": count("sampled", "outlier", "inlier"),
        "missed": count("sampled", "outlier"),
    }


def test_the_overview_counts_what_is_there(database, history):
    images, until = list(history.values()), (START + timedelta(days=110)).date()
    with database.read() as tx:
        by_site = overview.overview(tx, "site", None, until, {})
        by_category = overview.overview(tx, "category", None, None, {"device": "a"})
        day = (START + timedelta(days=30)).date()
        month = overview.overview(tx, "device", day, day + timedelta(days=29), {})

    expected = counts(images)
    assert min(expected.values()) > 0
    assert by_site.total.model_dump(include=set(expected)) == expected
    assert {group.name: group.model_dump(include=set(expected)) for group in by_site.groups} == {
        site or "unknown": counts([i for i in images if i.site == site]) for site in SITES
    }
    assert (by_site.period_days, {start.weekday() for start in by_site.periods}) == (7, {0})
    assert (month.period_days, len(month.periods)) == (1, 30)
    for report in (by_site, month):
        for n, start in enumerate(report.periods):
            days = range(report.period_days)
            within = [i for i in images if (i.received_at.date() - start).days in days]
            assert {name: row[n] for name, row in report.total.series.items()} == counts(within)

    on_a = [i for i in images if i.device == "a"]
    assert {group.name: group.flag_rate for group in by_category.groups} == {
        name: sum(i.hints[:1] == [name] for i in on_a) / counts(on_a)["scored"]
        for name in ("implant", "other")
    }
    decided = expected["confirmed"] + expected["dismissed"]
    assert by_site.total.confirmed_rate == expected["confirmed"] / decided
    assert by_site.total.miss_rate.value == expected["missed"] / expected["checked"]
    assert {(group.site, group.name) for group in month.groups} == {
        (site or "unknown", device or "unknown") for site in SITES for device in DEVICES
    }


def test_the_estimate_of_misses_is_never_below_those_on_record(database):
    with database.write() as tx:
        for share, label, count in ((1, "inlier", 10), (0, "outlier", 10)):
            ledger.set_sample_share(tx, share)
            for _ in range(count):
                verdicts.give(tx, add(tx, PASSED), "token:a", Opinion(label=label))
    with database.read() as tx:
        total = overview.overview(tx, "site", None, None, {}).total
    assert (total.missed, total.checked, total.recorded_misses) == (0, 10, 10)
    assert total.miss_rate.model_dump() == {"value": 0.5, "low": 0.5, "high": 0.5}


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (0, 300), (3, 40), (7, 7)])
def test_the_interval_is_wilsons(hits, trials):
    estimate = overview.wilson(hits, trials)
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-6)


def test_verdicts_and_counts_expire_with_the_results(open_intake):
    storage = open_intake(keep_results_days=0).storage
    with storage.database.write() as tx:
        add(tx, PASSED)
        seq = add(tx, flagged("implant"))
        verdicts.give(tx, seq, "token:a", Opinion(label="outlier", note="Mrs Zebedee's"))
    upkeep.expire(storage)
    with storage.database.read() as tx:
        for table in (cases, verdict_rows, daily_counts):
            assert tx.run(sa.select(table)).all() == []


def test_flags_from_before_there_were_reviews_join_the_worklist(
    tmp_path, database_url, open_intake
):
    (tmp_path / "data").mkdir()
    config = Config()
    config.set_main_option("script_location", str(Path(migrations.__file__).parent))
    old = Database(Settings(data_dir=tmp_path / "data", database_url=database_url))
    midnight = datetime(2024, 1, 4, tzinfo=UTC)
    before = midnight - timedelta(microseconds=1)
    arrivals = {before: [[flagged("paddle"), flagged("implant")], [PASSED]]}
    arrivals[midnight] = [[flagged()], [flagged("paddle"), PASSED], [FAILED]]
    with closing(old), old.write() as tx:
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "0001")
        for moment, images in arrivals.items():
            for revisions in images:
                latest = revisions[-1].model_dump(include={"status", "flagged"})
                seq = arrive(tx, received_at=moment, revision=len(revisions), **latest)
                for n, result in enumerate(revisions, 1):
                    row = {"image": seq, "revision": n, "created_at": moment, "status": "scored"}
                    tx.run(sa.insert(schema.results), {**row, "body": result.model_dump_json()})

    database = open_intake().storage.database
    with database.write() as tx:
        assert listed(tx, WorklistFilters(state="open")) == [3, 1]
        verdicts.give(tx, 1, "token:a", Opinion(label="outlier"))
        assert worklist.entries(tx, [1], notes=False)[0].verdict.category == "implant"
    with database.write() as tx:
        report = overview.overview(tx, "category", None, midnight.date(), {})
        assert report.total.series["scored"] == [2, 2]
        confirmed = {group.name: group.series["confirmed"] for group in report.groups}
        assert confirmed == {"implant": [1, 0], "other": [0, 0]}
        erasing.erase(tx, range(1, 6))
    with database.read() as tx:
        assert tx.run(sa.select(daily_counts)).all() == []
