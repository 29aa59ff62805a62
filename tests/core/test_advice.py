"""The advice on a study."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from mammoqc.acquisition import Acquisition
from mammoqc.advice.base import Decisions
from mammoqc.advice.progress import study_progress
from mammoqc.checks.rules import read_rules
from mammoqc.errors import MammoqcError
from mammoqc.result import Check, Hint, Result

RULES, CUT = read_rules(), "improper_placement"
FOUR = ("RCC", "LCC", "RMLO", "LMLO")
_numbers = count()


def shot(view, *categories, at=None, expected=False, kind="2d", **fields):
    """`at` is in minutes."""
    hints = [
        Hint(category=c, confidence=0.9, evidence=f"{c}.", expected=expected and c == "implant")
        for c in categories
    ]
    moment = None if at is None else datetime(2026, 3, 2, 9, tzinfo=UTC) + timedelta(minutes=at)
    facts = {
        "id": f"image-{next(_numbers)}",
        "laterality": view[0] if view[0] in "LR" else None,
        "view": view[1:].removesuffix("ID") or None,
        "variant": "implant_displaced" if view.endswith("ID") else None,
        "status": "scored",
        "flagged": bool(hints),
        "hints": hints,
        "acquisition": Acquisition(kind=kind, acquired_at=moment),
    }
    return Result(**facts | fields)


def synthetic(view, *categories, **more):
    return shot(view, *categories, kind="synthetic", variant="synthetic", **more)


def sweep(view):
    return shot(view, status="skipped", reason_code="tomosynthesis", flagged=None)


def others():
    return [shot(view, at=0) for view in FOUR[:3]]


def advice(results, rules=RULES, in_order=True, **decided):
    found = study_progress(results, rules, Decisions(**decided), in_order=in_order).advice
    return found.action, [about.view for about in found.views]


def repeats(results, **decided):
    found = study_progress(results, RULES, Decisions(**decided), in_order=True).repeats
    return [(repeat.view, repeat.reason) for repeat in found]


@pytest.mark.parametrize(
    ("last", "action"),
    [
        ([], "incomplete"),
        ([shot("LMLO")], "accept"),
        ([shot("LMLO", CUT)], "repeat"),
        ([shot("LMLO", "pacemaker")], "look"),
        ([shot("LMLO", "pacemaker", "improper_radiography")], "look"),
        ([shot("LMLO", "pacemaker", CUT)], "repeat"),
        ([shot("LMLO", flagged=True)], "look"),
        ([shot("LMLO", status="queued", flagged=None)], "incomplete"),
        ([shot("LMLO", status="failed", flagged=None)], "look"),
        ([shot("LMLO", status="skipped", reason_code="for_processing")], "incomplete"),
        ([shot("LMLO", variant="supplementary_view")], "incomplete"),
        ([shot("LMLO", variant="partial_view")], "accept"),
        ([shot("L")], "look"),
        ([shot("R")], "incomplete"),
        ([sweep("LMLO")], "look"),
        ([sweep("LMLO"), synthetic("LMLO")], "accept"),
        # Repeats
        ([shot("LMLO", CUT), shot("LMLO")], "accept"),
        ([shot("LMLO", at=2), shot("LMLO", CUT, at=1)], "accept"),
        ([shot("LMLO", CUT), shot("LMLO", "paddle")], "repeat"),
        ([shot("LMLO", CUT), shot("LMLO", "pacemaker")], "look"),
        ([shot("LMLO"), shot("LMLO", CUT)], "look"),
        ([shot("LMLO", CUT, at=2), shot("LMLO", at=1)], "look"),
        ([shot("LMLO", CUT), shot("LMLO", status="queued", flagged=None)], "incomplete"),
        ([shot("LMLO", CUT), shot("LMLO", status="failed", flagged=None)], "repeat"),
        ([shot("LMLO", CUT), shot("LMLO", variant="supplementary_view")], "repeat"),
        ([shot("LMLO", CUT), shot("LMLOID")], "repeat"),
        ([shot("LMLO", CUT), sweep("LMLO")], "repeat"),
        ([shot("LMLO", CUT, at=1), synthetic("LMLO", at=1.2)], "repeat"),
        ([shot("LMLO", CUT, at=1), synthetic("LMLO", at=3)], "accept"),
        ([shot("LMLO", at=1), synthetic("LMLO", CUT, at=1.2)], "accept"),
        ([synthetic("LMLO", CUT), synthetic("LMLO")], "accept"),
    ],
)
def test_the_advice_follows_from_the_fourth_view(last, action):
    assert advice([*others(), *last]) == (action, [] if action == "accept" else ["LMLO"])


def test_a_repeat_comes_before_a_missing_view_and_gives_its_reason():
    found = study_progress([shot("LCC", CUT)], RULES)
    assert found.advice.model_dump() == {
        "action": "repeat",
        "views": [{"view": "LCC", "reasons": [f"{CUT}."]}],
    }
    assert found.missing == ["LMLO"]


def test_a_mended_study_passes_and_its_first_image_counts_as_a_repeat():
    met = {"breast_in_field": Check(attribute="positioning", met=True, evidence="")}
    first = shot("LMLO", CUT, grade="inadequate", checks=met)
    study = [*others(), first, shot("LMLO", grade="good", checks=met)]
    found = study_progress(study, RULES, in_order=True)
    assert (found.outcome, found.grade, first.flagged) == ("pass", "good", True)
    assert [(r.image, r.reason, r.stated) for r in found.repeats] == [
        (first.id, "positioning", False)
    ]
    assert repeats(study, repeat_reasons={first.id: "motion"}) == [("LMLO", "motion")]


def test_a_picture_of_another_view_mends_nothing():
    wrong = {"view_label": Check(attribute="identification", met=False, evidence="")}
    assert advice([*others(), shot("LMLO", CUT), shot("LMLO", checks=wrong)])[0] != "accept"


def test_an_unlikely_fault_asks_for_a_look_and_an_unmet_check_for_a_repeat():
    hint = Hint(category="improper_radiography", confidence=0.2, evidence="A fold.")
    unlikely = {"flagged": True, "hints": [hint]}
    assert advice([*others(), shot("LMLO", **unlikely)]) == ("look", ["LMLO"])
    checks = {"sharpness": Check(attribute="sharpness", met=False, evidence=hint.evidence)}
    assert advice([*others(), shot("LMLO", checks=checks, **unlikely)]) == ("repeat", ["LMLO"])


def test_blur_behind_a_device_is_still_a_fault():
    blurred = Check(attribute="sharpness", met=False, evidence="improper_radiography.")
    first = shot("LMLO", "pacemaker", "improper_radiography", checks={"sharpness": blurred})
    assert advice([*others(), first]) == ("repeat", ["LMLO"])
    assert repeats([first, shot("LMLO", "pacemaker")]) == [("LMLO", "motion")]


@pytest.mark.parametrize(
    ("images", "counted"),
    [
        ([shot("LCC"), shot("LCC")], [None]),
        ([shot("LCC", CUT), shot("LCC", "paddle"), shot("LCC")], ["positioning", "artefact"]),
        ([shot("LCC", pixel_digest="a"), shot("LCC", pixel_digest="a")], []),
        ([shot("LCC"), sweep("LCC"), synthetic("LCC")], []),
        ([shot("LCC"), shot("LCCID"), shot("LCCID", kind="synthetic")], []),
        ([shot("LCC", variant="partial_view"), shot("LCC", variant="partial_view")], []),
        ([shot("LCC", CUT), synthetic("LCC", CUT), shot("LCC"), synthetic("LCC")], ["positioning"]),
        ([synthetic("LCC", CUT), synthetic("LCC")], ["positioning"]),
        ([shot("L"), shot("L")], []),
    ],
)
def test_each_further_exposure_counts_as_one_repeat(images, counted):
    assert [reason for _, reason in repeats(images)] == counted


def test_an_implant_needs_displaced_views_and_holds_no_study_if_declared():
    implants = [shot(view, "implant", CUT, expected=True) for view in ("LCC", "LMLO")]
    study = [shot("RCC"), shot("RMLO"), *implants]
    assert advice(study) == ("incomplete", ["LCCID", "LMLOID"])
    displaced = [shot("LCCID"), shot("LMLOID")]
    assert advice([*study, *displaced]) == ("accept", [])
    assert advice([shot("LCC", "implant"), shot("LMLO"), *displaced]) == ("look", ["LCC"])
    unseen = [shot("LCC", implant_declared=True), shot("LMLO")]
    assert advice(unseen) == ("incomplete", ["LCCID", "LMLOID"])
    assert advice(displaced) == ("incomplete", ["LCC", "LMLO"])


@pytest.mark.parametrize("category", [CUT, "pacemaker", "implant"])
def test_a_dismissed_flag_holds_no_study(category):
    study = [*others(), flagged := shot("LMLO", category)]
    found = study_progress(study, RULES, Decisions(dismissed={flagged.id}))
    assert (found.advice.action, found.outcome) == ("accept", "pass")


def test_a_reason_ends_the_call_for_a_view_but_accepts_nothing():
    cut = shot("LCC", CUT)
    decided = {"no_repeat_reasons": {cut.id: "not_tolerated"}}
    assert advice([cut], **decided) == ("incomplete", ["LMLO"])
    decided["missing_reasons"] = {"LMLO": "anatomical", "RCC": "declined"}
    found = study_progress([cut], RULES, Decisions(**decided))
    assert (found.advice.action, found.missing) == ("look", ["LMLO"])
    assert [(left.image, left.reason) for left in found.not_repeated] == [
        (cut.id, "not_tolerated"),
        (None, "anatomical"),
    ]
    taken = study_progress([cut, shot("LCC"), shot("LMLO")], RULES, Decisions(**decided))
    assert (taken.advice.action, taken.not_repeated) == ("accept", [])


def test_a_site_says_what_is_complete(tmp_path):
    def rules(text):
        (tmp_path / "rules.toml").write_text(f"[study]\n{text}")
        return read_rules(tmp_path / "rules.toml")

    left = [shot("LCC"), shot("LMLO")]
    assert advice(left) == ("accept", [])
    assert advice(left[:1]) == ("incomplete", ["LMLO"])
    assert advice([]) == ("incomplete", list(FOUR))
    assert advice(left, rules("both_sides = true")) == ("incomplete", ["RCC", "RMLO"])
    assert advice(left[1:], rules('views = ["MLO"]')) == ("accept", [])
    implant = [shot("LCC", implant_declared=True), left[1]]
    assert advice(implant, rules('displaced_views = ["CC"]')) == ("incomplete", ["LCCID"])
    with pytest.raises(MammoqcError, match=r"study\.views"):
        rules('views = ["LCC"]')


@pytest.mark.parametrize("dated", [True, False])
def test_the_order_of_files_does_not_matter_and_no_standing_flag_is_accepted(dated):
    chance = random.Random(0)
    for _ in range(200):
        study = [
            chance.choice([shot, shot, synthetic])(
                chance.choice(["LCC", "LMLO"]),
                *chance.choice([[], [], [CUT], ["pacemaker"]]),
                at=minute if dated else None,
                pixel_digest=str(minute),
            )
            for minute in range(chance.randint(1, 6))
        ]
        one, other = (study_progress(chance.sample(study, len(study)), RULES) for _ in "12")
        assert (one.advice, one.repeats) == (other.advice, other.repeats)
        assert one.advice.action != "accept" or one.outcome == "pass"
