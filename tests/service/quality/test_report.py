"""Every figure of the report, against a plain count of what happened, on both databases."""

import csv
import io
import random
import re
import statistics
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import combinations

import pytest
from pydicom import uid
from scipy.stats import binomtest

from mammoqc_service.quality.tables import entries, sums
from mammoqc_service.store.jobs import Priority
from testkit.programme import CHECKS, VIEWS, default_grade, graded

NAMES = {"Ann Lee": "Ann Lee", "LEE A": "Ann Lee", "Zoë <b>": "Zoë <b>", None: "unknown"}
DAYS = [date(2023, 12, 20) + timedelta(n) for n in (0, 11, 12, 13, 40, 70, 71, 72, 102, 103, 400)]
PERIODS = [
    {"since": "2020-01-01", "until": "2026-01-01"},
    {"since": "2023-12-31", "until": "2024-02-29"},
    {"since": "2024-01-02", "until": "2024-03-31", "site": "Süd"},
]
GRADES = ("perfect", "good", "moderate", "inadequate")
REPEAT_REASONS = ("positioning", "motion", "compression", "exposure", "artefact", "equipment")
NO_REPEAT_REASONS = ("not_tolerated", "anatomical", "declined", "judged_adequate", "other")
RARER_CHANGES = ["header", "rescore", "erase", "withdraw"]
KPA = {"under_5": 0, "5_to_7": 5, "7_to_10": 7, "10_to_15": 10, "15_to_20": 15, "20_or_more": 20}
MM = {"under_30": 0, **{f"{n}_to_{n + 10}": n for n in range(30, 80, 10)}, "80_or_more": 80}


@dataclass(eq=False)
class Image:
    ds: object
    at: datetime
    spelling: str | None
    checks: dict
    hint: str | None
    kpa: float
    mm: int
    mgy: float
    pnl: int
    label: str | None = None
    reason: str | None = None
    no_repeat: str | None = None
    assessment: tuple | None = None  # what was shown, and what the reviewer made of it
    drawn: bool = False

    uid = property(lambda self: self.ds.SOPInstanceUID)
    day = property(lambda self: self.at.date())
    operator = property(lambda self: NAMES[self.spelling])
    site = property(lambda self: self.ds.InstitutionName)
    device = property(lambda self: f"Test Phantom {self.ds.DeviceSerialNumber}")
    view = property(lambda self: self.ds.ViewPosition)
    side_and_view = property(lambda self: self.ds.ImageLaterality + self.view)
    cut = property(lambda self: self.checks.get("breast_in_field") is False)
    faulty = property(lambda self: self.cut and self.label != "inlier")
    flagged = property(lambda self: self.cut or bool(self.hint))

    @property
    def answers(self):
        own = self.checks | {"grade": default_grade(self.checks)}
        given = self.assessment[1] if self.assessment else {}
        return {name: own[name] if given.get(name) is None else given[name] for name in own}

    def outcome(self):
        values = {"pressure_kpa": self.kpa, "pnl_mm": self.pnl}
        header = {"thickness_mm": self.mm, "dose_mgy": self.mgy, "operator": self.spelling}
        return graded(
            self.checks, hint=self.hint, measurements=values, acquired_at=self.at, **header
        )


@dataclass(eq=False)
class Study:
    uid: str
    images: list = field(default_factory=list)
    checks: dict = field(default_factory=dict)
    assessment: tuple | None = None
    not_taken: dict = field(default_factory=dict)  # the reasons, by view

    def __getattr__(self, name):  # its day, operator, site and device are its first image's
        return None if name == "view" else getattr(self.images[0], name)

    def later(self, image):
        return [
            i for i in self.images if i.side_and_view == image.side_and_view and i.at > image.at
        ]

    @property
    def missing(self):
        views = {image.side_and_view for image in self.images}
        return [v for v in VIEWS if v not in views and any(other[0] == v[0] for other in views)]

    @property
    def answers(self):
        return self.checks | (self.assessment[1] if self.assessment else {})


def some_checks(chance, *, cut=False):
    if not cut and chance.random() < 0.08:
        return {}  # as a result from before there were checks
    checks = {name: chance.choice([True, True, True, False, None]) for name in CHECKS}
    return checks | {"breast_in_field": not cut}


def take_study(programme, chance):
    study, at = Study(uid.generate_uid()), datetime.fromisoformat(f"{chance.choice(DAYS)}T23:30")
    programme.study, spelling = study.uid, chance.choice(list(NAMES))
    place = {"InstitutionName": chance.choice(["North", "Süd"])}
    place |= {"DeviceSerialNumber": chance.choice("12"), "SpecificCharacterSet": "ISO_IR 192"}
    priority = chance.choice([Priority.LIVE, Priority.BULK])
    for view in VIEWS[: chance.choice([3, 4, 4, 4])]:
        for cut in chance.choice([[False]] * 7 + [[True, False], [True], [False, False]]):
            image = Image(
                ds=programme.image(view, **place),
                at=(at := at + timedelta(minutes=1)),
                spelling=spelling,
                checks=some_checks(chance, cut=cut),
                hint="pacemaker" if chance.random() < 0.1 else None,
                kpa=chance.choice([4.9, 5, 7, 9.9, 12.3, 15, 22.5]),
                mm=chance.choice([25, 30, 52, 55, 59, 80]),
                mgy=chance.randrange(80, 400) / 100,
                pnl=chance.choice([90, 95, 110]),
            )
            programme.submit(image.ds, priority)
            programme.score(image.outcome())
            study.images.append(image)
    return study


def tap(boss, study):
    """Answer every question that the room page asks about the study."""

    def put(path, **body):
        boss.put(f"studies/{study.uid}/{path}", json=body).raise_for_status()

    for image in study.images:
        if study.later(image):
            image.reason = "equipment"
            put(f"repeats/{image.uid}", reason=image.reason)
        elif image.faulty:
            image.no_repeat, id = "anatomical", boss.get(f"images/{image.uid}").json()["id"]
            put("not-repeated", view=image.side_and_view, image=id, reason=image.no_repeat)
    for view in study.missing:
        study.not_taken[view] = "declined"
        put("not-repeated", view=view, image=None, reason="declined")


def change(programme, boss, chance, study):
    """One thing that can happen to a study later."""
    image = chance.choice(study.images)
    here = f"images/{image.uid}"
    act = chance.choice(["judge", "assess"] * 4 + ["tap"] * 2 + RARER_CHANGES)
    if act == "judge":
        image = chance.choice([one for one in study.images if one.flagged] or [image])
        image.label = chance.choice(["outlier", "inlier", "uncertain"])
        boss.put(f"images/{image.uid}/review", json={"label": image.label}).raise_for_status()
    elif act == "assess":
        for one in chance.choice([[image], study.images]):
            checks = {name: chance.random() < 0.7 for name in one.checks if chance.random() < 0.2}
            body = {"checks": checks, "grade": chance.choice([None, None, None, "moderate"])}
            boss.put(f"quality/images/{one.uid}/assessment", json=body).raise_for_status()
            given = one.checks | checks
            one.assessment = (
                one.checks | {"grade": default_grade(one.checks)},
                given | {"grade": body["grade"] or default_grade(given)},
            )
    elif act == "withdraw":
        image = chance.choice(
            [one for one in study.images if one.assessment or one.label] or [image]
        )
        boss.delete(f"quality/images/{image.uid}/assessment").raise_for_status()
        boss.delete(f"images/{image.uid}/review").raise_for_status()
        image.assessment = image.label = None
    elif act == "erase":
        boss.delete(here).raise_for_status()
        study.images.remove(image)
    elif act == "tap":
        tap(boss, study)
    else:
        if act == "header":
            image.ds.InstitutionName, image.spelling = "West", chance.choice(list(NAMES))
            image.ds.OperatorsName = f"Changed {chance.random()}"
            programme.submit(image.ds)
        else:
            boss.post(f"{here}/rescore").raise_for_status()
            image.checks = some_checks(chance, cut=image.cut) or image.checks
        programme.score(image.outcome())


@pytest.fixture
def studies(programme):
    chance, boss = random.Random(1), programme.client("boss")
    taken = [take_study(programme, chance) for _ in range(32)]
    programme.close()
    boss.put("quality/spellings", json={"spelling": "LEE A", "operator": "Ann Lee"})
    for period in (PERIODS[1], PERIODS[0]):
        drawn = boss.post("quality/sample", params=period, json={"studies": 4}).json()["sample"]
    uids = {item["study_instance_uid"] for one in drawn for item in one["items"]}
    for image in (image for study in taken if study.uid in uids for image in study.images):
        image.drawn = True
    for step in range(130):
        change(programme, boss, chance, chance.choice([s for s in taken if s.images]))
        if step % 10 == 0:
            boss.get("quality").raise_for_status()  # it counts what has changed
    boss.delete(f"studies/{taken.pop(3).uid}").raise_for_status()
    programme.close()

    for study in (taken := [study for study in taken if study.images]):
        checks = boss.get(f"studies/{study.uid}").json()["checks"]
        study.checks = {name: check["met"] for name, check in checks.items()}
        if "pnl_match" in checks and chance.random() < 0.4:
            overruled = {"pnl_match": chance.random() < 0.5}
            path = f"quality/images/{study.images[-1].uid}/study/assessment"
            boss.put(path, json={"checks": overruled}).raise_for_status()
            study.assessment = study.checks, study.checks | overruled
    return taken


def band(value, bands):
    return [name for name, least in bands.items() if value >= least][-1]


def count_plainly(studies, fits):
    """For each rate, whether each thing that it is of counts. For each mean, its values."""
    rates, means = defaultdict(list), defaultdict(list)

    def one_of(prefix, names, name):
        for other in names:
            rates[f"{prefix}:{other}"].append(other == name)

    def checks_of(subject):
        for name, met in subject.answers.items():
            if met is not None and name != "grade":
                rates[f"unmet:{name}"].append(not met)
        shown, given = subject.assessment or ({}, {})
        for name, answer in shown.items():
            if answer is not None:
                rates[f"agreed:{name}"].append(given[name] == answer)
            if answer is False:
                rates[f"agreed_unmet:{name}"].append(given[name] == answer)

    for study in studies:
        for image in filter(fits, study.images):
            checks_of(image)
            rates["grade:none"].append((grade := image.answers["grade"]) is None)
            if grade:
                one_of("grade", GRADES, grade)
            if image.checks.get("compression") is not None:
                means["pressure"].append(image.kpa)
                one_of("pressure", KPA, band(image.kpa, KPA))
            means[f"dose:2d:{band(image.mm, MM)}"].append(image.mgy)
            rates["repeated"].append(repeated := bool(study.later(image)))
            reason = image.reason or ("positioning" if image.faulty else "unstated")
            one_of("repeated", (*REPEAT_REASONS, "other", "unstated"), repeated and reason)
            rates["flagged"].append(image.flagged)
            if image.flagged:
                verdicts = "outlier", "inlier", "uncertain", "open", "expected"
                one_of("flagged", verdicts, image.label or "open")
        if fits(study):
            checks_of(study)
            views = [image.side_and_view for image in study.images]
            rates["incomplete"].append(bool(study.missing))
            rates["with_repeat"].append(len(set(views)) < len(views))
            given = [i.no_repeat for i in study.images if i.faulty and not study.later(i)]
            given += map(study.not_taken.get, study.missing)
            for reason in NO_REPEAT_REASONS:
                rates[f"not_repeated:{reason}"].append(reason in given)
            rates["sampled"].append(study.images[0].drawn)
            if study.images[0].drawn:
                rates["reviewed"].append(all(image.assessment for image in study.images))
    return rates, means


def fitting(since, until, **equal):
    def fits(one):
        same = all(getattr(one, name) == value for name, value in equal.items())
        return same and str(since) <= str(one.day) <= str(until)

    return fits


def groups_of(studies, period):
    """By the report's `by` and `name`, the filter of each of its columns."""
    days = {name: period[name] for name in ("since", "until")}
    groups = {("programme", ""): days, ("total", ""): period}
    for image in filter(fitting(**period), (i for study in studies for i in study.images)):
        for by in ("operator", "site", "device", "view"):
            groups[by, getattr(image, by)] = period | {by: getattr(image, by)}
    return groups


def test_every_figure_equals_a_plain_count_after_verdicts_corrections_and_erasures(
    programme, studies
):
    boss, occurred = programme.client("boss"), set()
    action = {"kind": "feedback", "day": "2024-02-29", "operator": "LEE A", "text": "=1+1"}
    boss.post("quality/actions", json=action | {"measure": "unmet:dose"}).raise_for_status()
    for period in PERIODS:
        archive = zipfile.ZipFile(io.BytesIO(boss.get("quality/report.zip", params=period).content))
        tables = {
            name.removesuffix(".csv"): list(csv.DictReader(io.StringIO(text)))
            for name in archive.namelist()
            if (text := archive.read(name).decode("utf-8-sig")) and name.endswith(".csv")
        }
        groups = groups_of(studies, period)
        plain = {group: count_plainly(studies, fitting(**by)) for group, by in groups.items()}
        check_tables(tables, plain)
        check_page(archive.read("report.html").decode(), plain)
        check_records(tables, plain, studies)
        check_rest(boss, period, plain)
        occurred |= {key for key, marks in plain["total", ""][0].items() if any(marks)}
    assert occurred >= {
        *("grade:none", "repeated:equipment", "repeated:positioning", "repeated:unstated"),
        *("incomplete", "not_repeated:anatomical", "not_repeated:declined"),
        *("reviewed", "flagged:inlier"),
        *("unmet:pnl_match", "agreed:pnl_match", "agreed_unmet:dose", "agreed:grade"),
    }
    check_lists(boss, studies)

    for study in studies:
        boss.delete(f"studies/{study.uid}").raise_for_status()
    assert programme.rows(entries) == programme.rows(sums) == []


def check_tables(tables, plain):
    def keyed(name):
        return {((row["by"], row["name"]), row.get("measure")): row for row in tables[name]}

    assert {key: (int(r["images"]), int(r["studies"])) for key, r in keyed("counts").items()} == {
        (group, None): (len(rates.get("flagged", [])), len(rates.get("incomplete", [])))
        for group, (rates, _) in plain.items()
    }
    assert {key: (int(row["count"]), int(row["of"])) for key, row in keyed("rates").items()} == {
        (group, key): (sum(marks), len(marks))
        for group, (rates, _) in plain.items()
        for key, marks in rates.items()
    }
    distinct = {(int(row["count"]), int(row["of"])): row for row in tables["rates"]}
    for (count, of), row in distinct.items():
        expected = count / of, *binomtest(count, of).proportion_ci(method="wilson")
        found = [float(row[name]) for name in ("value", "low", "high")]
        assert found == pytest.approx(expected, abs=1e-6)

    values = {(group, key): v for group, (_, means) in plain.items() for key, v in means.items()}
    assert keyed("means").keys() == values.keys()
    for key, row in keyed("means").items():
        count, mean = len(values[key]), statistics.mean(values[key])
        assert (int(row["count"]), float(row["value"])) == pytest.approx((count, mean), abs=1e-6)
        if count < 30:
            assert row["low"] == row["high"] == ""
        else:
            half = 1.959964 * statistics.stdev(values[key]) / count**0.5
            ends = float(row["low"]), float(row["high"])
            assert ends == pytest.approx((mean - half, mean + half), abs=1e-5)


def check_page(page, plain):
    """Each cell of each table of the printed page."""
    assert "Zoë <b>" not in page
    assert not re.search(r"<script|<link|src=|href=|url\(", page)
    cells = 0
    for by, table in re.findall(r'<table data-by="(\w+)">(.*?)</table>', page, re.S):
        names = [name.replace("&lt;b&gt;", "<b>") for name in re.findall("<span>(.*?)<", table)]
        columns = [(by, "" if by == "total" else name) for name in names[:-1]] + [("programme", "")]
        for row in table.split("<tr>"):
            found = re.findall(r'<td data-measure="(.*?)">(.*?)</td>', row, re.S)
            for i, (key, text) in enumerate(found):
                rates, means = plain[("total", "") if by == "agreement" else columns[i]]
                if marks := rates.get(key):
                    assert re.search(rf"\b{sum(marks)} of {len(marks)}\b", text)
                    share = f"<b>{100 * (sum(marks) / len(marks)):.1f}%"
                    assert share in text if len(marks) >= 30 else "%" not in text
                elif values := means.get(key):
                    assert f"mean of {len(values)}<" in text
                    shown = float(re.search(r"<b>(\S+)", text)[1])
                    assert shown == pytest.approx(statistics.mean(values), abs=0.0051)
                else:
                    assert text.strip() == "–"  # noqa: RUF001
                cells += 1
    assert cells > 200


def check_records(tables, plain, studies):
    expected = {
        name: [len(rates["sampled"]), sum(rates["sampled"]), sum(rates.get("reviewed", []))]
        for (by, name), (rates, _) in plain.items()
        if by == "operator" and "sampled" in rates
    }
    columns = "studies", "drawn", "reviewed"
    assert {row["operator"]: [int(row[c]) for c in columns] for row in tables["sample"]} == expected
    listed = [(row["operator"], row["reviewed"]) for row in tables["sampled_studies"]]
    for name, (_, drawn, reviewed) in expected.items():
        assert [listed.count((name, done)) for done in ("True", "False")] == [
            reviewed,
            drawn - reviewed,
        ]

    [action] = tables["actions"]
    assert (action["operator"], action["text"]) == ("Ann Lee", "'=1+1")
    windows = {"before": ("2023-12-01", "2024-02-28"), "after": ("2024-03-01", "2024-05-29")}
    for when, days in windows.items():
        marks = count_plainly(studies, fitting(*days, operator="Ann Lee"))[0]["unmet:dose"]
        assert marks
        assert (int(action[f"{when}_count"]), int(action[f"{when}_of"])) == (sum(marks), len(marks))


def check_rest(boss, period, plain):
    """The pages and the overview show the report's figures, and each trend adds up to them."""

    def fractions(figures):
        return {key: [rate["count"], rate["of"]] for key, rate in figures["rates"].items()}

    def expected(group):
        return {key: [sum(marks), len(marks)] for key, marks in plain[group][0].items()}

    for by in ("operator", "site", "device", "view"):
        answer = boss.get("quality", params=period | {"by": by}).json()
        names = sorted((name for one, name in plain if one == by), key=str.casefold)
        assert [group["name"] for group in answer["groups"]] == names
        assert [fractions(g) for g in answer["groups"]] == [expected((by, name)) for name in names]
    for by, name in (group for group in plain if group[0] == "operator"):
        hers = boss.get("quality", params=period | {by: name, "by": "device"}).json()
        assert fractions(hers["total"]) == expected((by, name))
        assert fractions(hers["programme"]) == expected(("programme", ""))
    for whole in ("total", "programme"):
        assert fractions(answer[whole]) == expected((whole, ""))
        for key, fraction in expected((whole, "")).items():
            steps = [step[whole].get(key, [0, 0]) for step in answer["trend"]]
            assert [sum(part) for part in zip(*steps, strict=True)] == fraction
    overview = boss.get("overview", params=period | {"by": "operator"}).json()
    assert len(overview["groups"]) == sum(by == "operator" for by, _ in plain)
    for group in overview["groups"]:
        rates = expected(("operator", group["name"]))
        assert fractions(group) == rates
        assert [group["flagged"], group["scored"]] == rates["flagged"]
        assert group["dismissed"] == rates.get("flagged:inlier", [0])[0]


def check_lists(boss, studies):
    """Each figure leads to as many images or studies as it counts, page by page."""
    narrowed = {"operator": "Ann Lee", "site": "North", "device": "Test Phantom 1"}
    for names in (some for n in range(3) for some in combinations(narrowed, n)):
        filters = PERIODS[1] | {name: narrowed[name] for name in names}
        rates, _ = count_plainly(studies, fitting(**filters))
        for path, key in (("quality/images", "unmet:dose"), ("studies", "incomplete")):
            items, page = [], {"next_cursor": None}
            while not items or page["next_cursor"]:
                cursor = {"cursor": page["next_cursor"]} if items else {}
                page = boss.get(path, params=filters | {"measure": key, "limit": 3} | cursor).json()
                if not (items := items + page["items"]):
                    break
            assert len({item["id"] for item in items}) == len(items) == sum(rates[key])
            assert [i["day"] for i in items] == sorted((i["day"] for i in items), reverse=True)
