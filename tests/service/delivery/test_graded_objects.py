"""Grades, unmet checks and landmarks in the objects that go to an archive."""

import re
from dataclasses import replace

import numpy as np
from pydicom.sr.codedict import codes

from mammoqc.checks.registry import IMAGE_CHECKS, STUDY_CHECKS
from mammoqc.result import Check, Landmarks
from mammoqc_service.delivery.objects import check_codes
from mammoqc_service.delivery.objects.drawing import LANDMARK_INK
from testkit.bench import FAULTY, PASSED
from testkit.destinations import check_conformance
from testkit.service import ROOT


def graded(scored, grade, **fields):
    return replace(scored, result=scored.result.model_copy(update={"grade": grade, **fields}))


def unmet(*names):
    attributes = {name: IMAGE_CHECKS[name].attribute for name in names}
    return {n: Check(attribute=a, met=False, evidence="It is not.") for n, a in attributes.items()}


def coded(dump, name):
    return re.findall(rf'"{name}"\)=\((\w+),', dump)


def test_the_report_has_grades_unmet_checks_and_the_advice(open_bench, archive, tmp_path):
    bench = open_bench(pacs=archive.address, pacs_objects="report")
    checks = unmet("breast_in_field", "pectoral_to_pnl", "fat_behind_gland", "dose")
    checks["nipple_in_profile"] = Check(attribute="positioning", met=True, evidence="It is.")
    bench.add(graded(FAULTY, "inadequate", checks=checks), "LMLO")
    bench.add(graded(PASSED, "good", checks=unmet("fat_behind_gland")), "LCC")
    bench.add(PASSED, "RCC")  # as from before grades
    bench.add(graded(PASSED, "perfect", checks=unmet(*IMAGE_CHECKS)), "RMLO")
    bench.deliver()
    dump = check_conformance(archive.files[0], tmp_path)
    grades = ["INADEQUATE", "GOOD", "NOT_GRADED", "PERFECT", "INADEQUATE"]
    assert coded(dump, "Quality grade") == grades
    findings = coded(dump, "Quality Finding")
    assert findings[:5] == ["111209", "111197", "111198", "DOSE", "111209"]
    assert len(findings) == 5 + len(IMAGE_CHECKS)
    assert "pectoral_to_pnl: It is not." in dump
    assert coded(dump, "Advice on the study") == ["REPEAT"]


def test_the_capture_shows_the_landmarks_where_they_are(open_bench, archive):
    bench = open_bench(pacs=archive.address, pacs_objects="capture")
    landmarks = Landmarks(
        nipple=(200, 200), pectoral_line=((0, 40), (40, 0)), inframammary_fold=(30, 290)
    )
    scored = graded(FAULTY, "inadequate", landmarks=landmarks)
    bench.add(
        replace(scored, pictures=replace(scored.pictures, nipple_line=((200, 200), (0, 200))))
    )
    bench.deliver()
    pixels = archive.received()[0].pixel_array
    top = np.argmin((pixels[:, 0] == pixels[0, 0]).all(1))  # of the image, below the banner
    ink = (pixels[top:] == LANDMARK_INK).all(2)

    def marked(x, y):  # the preview is twice the image's size
        return ink[2 * y - 6 : 2 * y + 7, 2 * x - 6 : 2 * x + 7].any()

    assert all(marked(*point) for point in [(202, 197), (20, 20), (30, 290), (70, 200)])
    assert not marked(100, 100)


def test_the_codes_are_the_standard_s_and_the_manual_lists_them():
    standard = {code.value: code.meaning for code in codes.CID6041.concepts.values()}
    listed = check_codes.BY_CHECK | check_codes.ON_MLO
    assert listed.keys() <= {*IMAGE_CHECKS, *STUDY_CHECKS}
    page = (ROOT / "docs/reference/pacs.md").read_text()
    for name, code in listed.items():
        assert standard[code.value] == code.meaning
        assert re.search(rf"`{name}`.*\| {code.value} \|", page), name
