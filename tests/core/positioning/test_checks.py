"""The checks and grades, on anatomy whose right answers are known."""

from dataclasses import replace

import numpy as np
import pytest

from mammoqc.checks.quality import image_quality
from mammoqc.checks.rules import read_rules
from mammoqc.checks.studies import check_study
from mammoqc.errors import MammoqcError
from mammoqc.imaging.digest import pixel_digest
from mammoqc.mammogram import Pose
from mammoqc.measurements.anatomy import Anatomy
from mammoqc.measurements.landmark_network import SIGNS
from mammoqc.measurements.positioning import judged_view, positioning_of
from mammoqc.result import Result
from testkit.cases import case_of
from testkit.images import phantom

RULES = read_rules()
WELL = ("nipple_shown", "nipple_in_profile", "fold_shown", "fold_open", "fat_behind_gland")
PHANTOMS = {view: phantom(0, view) for view in ("CC", "MLO")}
LONG, SHORT = [(120, 0), (0, 420)], [(120, 0), (0, 220)]


def result(
    seen="MLO",
    *,
    nipple=(300, 380),
    edge=LONG,
    fold=(20, 560),
    signs=None,
    stated=True,
    mirrored=False,
    pixels=None,
    implant=False,
    rules=RULES,
    **header,
):
    pixels = PHANTOMS[seen] if pixels is None else pixels
    case = case_of(pixels, 0.5, **{"view": seen, "laterality": "L"} | header)
    pose = Pose(*pixels.shape, flipped_x=mirrored)
    case = replace(case, mammogram=replace(case.mammogram, spacing_stated=stated, pose=pose))
    chances = (
        {s: float(s in WELL) for s in SIGNS} | {"oblique": float(seen == "MLO")} | (signs or {})
    )
    edge = np.array(edge, float) if edge and seen == "MLO" else None
    anatomy = Anatomy(nipple, fold, edge, chances)
    found = positioning_of(anatomy, case, judged_view(case, anatomy))
    quality = image_quality(case, found, rules, implant=implant)
    return Result.about(
        case.mammogram.header,
        "scored",
        landmarks=found.landmarks,
        measurements=quality.values,
        checks=quality.checks,
        grade=quality.grade,
        hints=quality.hints,
        pixel_digest=pixel_digest(case),
    )


def unmet(graded):
    return {name for name, check in graded.checks.items() if check.met is False}


def positioning(graded):
    return {name for name, check in graded.checks.items() if check.attribute == "positioning"}


def test_a_well_positioned_view_is_perfect_and_measured_in_millimetres():
    mlo, cc = result(), result("CC", nipple=(300, 320))
    assert (mlo.grade, cc.grade, unmet(mlo), unmet(cc)) == ("perfect", "perfect", set(), set())
    assert mlo.measurements["pectoral_angle_deg"] == pytest.approx(15.9, abs=0.1)
    assert mlo.measurements["pnl_mm"] == pytest.approx(138.7, abs=0.2)
    assert cc.measurements["pnl_mm"] == pytest.approx(150.2, abs=0.2)
    assert "pectoral_to_pnl" not in cc.checks
    assert "nipple_in_midline" not in mlo.checks


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        ({"edge": SHORT, "nipple": (300, 450)}, "pectoral_to_pnl"),
        ({"edge": [(160, 0), (45, 210), (0, 420)]}, "pectoral_shape"),
        ({"edge": [(50, 0), (0, 480)]}, "pectoral_shape"),
        ({"fold": None}, "inframammary_fold"),
        ({"signs": {"fold_open": 0.1}}, "inframammary_fold"),
        ({"signs": {"sagging": 0.9}}, "no_sagging"),
        ({"signs": {"nipple_in_profile": 0.1}}, "nipple_in_profile"),
        ({"signs": {"fat_behind_gland": 0.1}}, "fat_behind_gland"),
        ({"signs": {"skin_fold": 0.9}}, "no_skin_fold"),
        ({"seen": "CC", "nipple": (280, 450)}, "nipple_in_midline"),
        ({"pixels": PHANTOMS["MLO"][:, :300].copy()}, "no_tissue_cut_off"),
        ({"seen": "CC", "nipple": (300, 320), "view": "MLO"}, "view_label"),
        ({"laterality": "R", "orientation": ("A", "FR")}, "side_label"),
    ],
)
def test_each_fault_leaves_only_its_own_check_unmet_and_asks_for_no_repeat(fault, name):
    graded = result(**fault)
    assert unmet(graded) == {name}
    assert graded.grade != "inadequate"
    assert not graded.hints


def test_a_skin_fold_is_an_unmet_check_that_changes_no_grade_and_gives_no_hint():
    graded = result(signs={"skin_fold": 1.0})
    assert graded.checks["no_skin_fold"].evidence.startswith("A skin fold is seen.")
    assert (unmet(graded), graded.grade, graded.hints) == ({"no_skin_fold"}, "perfect", [])


def test_the_evidence_says_how_far_the_muscle_stops_short():
    evidence = result(edge=SHORT, nipple=(300, 450)).checks["pectoral_to_pnl"].evidence
    assert evidence.startswith("The muscle ends 29 mm above the nipple line.")


def test_without_a_stated_spacing_lengths_are_null_and_the_checks_still_answer():
    graded = result(edge=SHORT, nipple=(300, 450), stated=False)
    assert {v for name, v in graded.measurements.items() if name.endswith("_mm")} == {None}
    assert graded.checks["pectoral_to_pnl"].met is False
    assert " mm" not in graded.checks["pectoral_to_pnl"].evidence


def test_what_was_not_found_cannot_be_told():
    graded = result(nipple=None)
    assert graded.landmarks.nipple is graded.measurements["pnl_mm"] is None
    assert graded.checks["pectoral_to_pnl"].met is graded.checks["nipple_in_profile"].met is None


@pytest.mark.parametrize("part", ["back", "side", "front"])
def test_a_lost_part_is_inadequate_with_a_hint_that_asks_for_a_retake(part):
    graded = result(signs={f"{part}_lost": 0.99})
    assert graded.grade == "inadequate"
    assert [(hint.category, hint.kind) for hint in graded.hints] == [
        ("improper_placement", "fault")
    ]


def test_a_breast_away_from_the_chest_wall_edge_is_inadequate():
    assert result(pixels=np.roll(PHANTOMS["MLO"], 60, axis=1), stated=False).grade == "inadequate"


def test_a_breast_pushed_against_the_top_edge_is_inadequate():
    assert result(fold=(20, 320)).grade == "inadequate"


def test_from_above_only_a_mere_tip_counts_as_lost_at_the_back():
    lost = {"seen": "CC", "nipple": (50, 320), "signs": {"back_lost": 0.99}}
    small, tip = (np.roll(PHANTOMS["CC"], -lost, 1) * (np.arange(512) < 200) for lost in (220, 300))
    assert result(**lost, pixels=small.astype(np.uint8)).checks["breast_in_field"].met
    assert result(**lost, pixels=tip.astype(np.uint8)).grade == "inadequate"


def test_a_cc_label_is_doubted_only_beside_a_long_muscle():
    assert result(view="CC").checks["view_label"].met is False
    assert result(view="CC", edge=[(40, 0), (0, 100)]).checks["view_label"].met is None


def test_an_implant_that_hides_the_muscle_asks_for_no_retake():
    graded = result(edge=None, signs={"back_lost": 0.99, "fat_behind_gland": 0}, implant=True)
    assert unmet(graded) == set()


def test_special_views_get_only_the_checks_that_apply():
    lost = {"edge": None, "signs": {"back_lost": 0.99, "oblique": 0.01}}
    displaced = result(**lost, implant_displaced=True)
    assert positioning(displaced) == {"nipple_in_profile", "no_skin_fold"}
    for other in (result(**lost, partial_view=True), result(**lost, view="XCCL")):
        assert positioning(other) == {"no_skin_fold"}
        assert "view_label" not in other.checks
        assert other.grade is None


@pytest.mark.parametrize(
    ("laterality", "orientation", "mirrored", "met"),
    [
        ("L", ("A", "FR"), True, True),  # a machine that mirrors its pixels
        ("L", ("P", "HL"), True, True),
        ("R", ("A", "FL"), False, True),
        ("L", ("P", "FL"), True, False),
        ("R", (), True, True),
        ("R", (), False, None),
    ],
)
def test_only_the_orientation_can_contradict_the_side(laterality, orientation, mirrored, met):
    graded = result(laterality=laterality, orientation=orientation, mirrored=mirrored)
    assert graded.checks["side_label"].met is met


def study(**changes):
    views = {}
    for seed, name in enumerate(["LCC", "LMLO", "RCC", "RMLO"]):
        side, view = name[0], name[1:]
        usual = {"laterality": side, "mirrored": side == "R"}
        usual |= {"nipple": (280, 320)} if view == "CC" else {}
        views[name] = result(
            view, pixels=phantom(0, view) // 2 * 2 + (seed > 1), **usual | changes.get(name, {})
        )
    return views


def test_a_sound_study_is_perfect_also_from_a_machine_that_mirrors():
    mirrored = {name: {"mirrored": name[0] == "L"} for name in ("LCC", "LMLO", "RCC", "RMLO")}
    for views in (study(), study(**mirrored)):
        quality = check_study(views.values(), RULES)
        assert quality.grade == "perfect"
        assert {name for name, check in quality.checks.items() if check.met} >= {
            *("pnl_match", "symmetry", "sides_consistent", "distinct_views")
        }


def test_a_short_cc_view_is_named():
    quality = check_study(study(LCC={"nipple": (240, 320)}).values(), RULES)
    assert unmet(quality) == {"pnl_match", "symmetry"}
    assert "18 mm shorter on LCC than on LMLO" in quality.checks["pnl_match"].evidence
    assert quality.grade == "good"


def test_a_side_that_faces_both_ways_and_a_picture_filed_twice_are_noticed():
    assert unmet(check_study(study(LCC={"mirrored": True}).values(), RULES)) == {"sides_consistent"}
    views = study()
    views["RCC"] = views["LCC"].model_copy(update={"laterality": "R"})
    assert "distinct_views" in unmet(check_study(views.values(), RULES))


def test_the_best_image_of_each_view_grades_the_study_in_any_order():
    views, bad = list(study().values()), result(signs={"back_lost": 1})
    partial = result("CC", nipple=(100, 320), partial_view=True)
    assert check_study([bad], RULES).grade == "inadequate"
    assert check_study([bad, *views, partial], RULES) == check_study([*views, bad], RULES)
    assert check_study([*views, bad], RULES).grade == "perfect"


def test_a_study_without_grades_or_pairs_has_none():
    assert check_study([Result(status="scored")], RULES).model_dump() == {
        "checks": {},
        "grade": None,
    }
    assert "pnl_match" not in check_study([result()], RULES).checks
    assumed = study(LCC={"stated": False}).values()
    assert check_study(assumed, RULES).checks["pnl_match"].met is None


def test_a_site_replaces_the_rule_and_changes_a_limit(tmp_path):
    file = tmp_path / "rules.toml"
    file.write_text('\ufeff[grade]\r\ninadequate = ["pectoral_to_pnl"]\r\n', encoding="utf-8")
    short = {"edge": SHORT, "nipple": (300, 450)}
    assert result(**short).grade == "moderate"
    assert result(**short, rules=read_rules(file)).grade == "inadequate"
    file.write_text("[limits.pectoral_to_pnl]\nleast_reach_ratio = -0.5\n")
    assert result(**short, rules=read_rules(file)).grade == "perfect"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[grade]\ngood = ["pectoral"]', "'pectoral' is no check"),
        ("[grade]\nbad = []", "grade.bad"),
        ("[limits.symmetry]\nmost = 3", "no limit 'most'"),
        ("[limits.symmetry]\nmost_difference_mm = nan", "finite"),
        ("[limits.symmetry]\nmost_difference_mm = 1,5", "line 2"),
    ],
)
def test_a_mistake_in_the_rules_is_named(tmp_path, text, message):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(MammoqcError, match=message):
        read_rules(tmp_path / "rules.toml")


@pytest.mark.parametrize("other", [{"seen": "CC", "view": "MLO"}, {"synthetic": True}])
def test_a_mislabelled_or_synthetic_image_is_no_good_repeat(other):
    bad, other = result(signs={"back_lost": 1}), result(**other)
    assert check_study([other], RULES).grade != "inadequate"
    assert check_study([bad, other], RULES).grade == "inadequate"


def test_an_inadequate_displaced_view_counts_beside_the_standard_one():
    displaced = result(implant_displaced=True).model_copy(update={"grade": "inadequate"})
    assert check_study([result(), displaced], RULES).grade == "inadequate"


def test_a_picture_filed_twice_is_noticed_beside_the_true_view():
    views = study()
    again = views["LMLO"].model_copy(update={"view": "CC", "grade": "moderate"})
    assert unmet(check_study([*views.values(), again], RULES)) == {"distinct_views"}
