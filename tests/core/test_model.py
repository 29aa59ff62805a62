import cv2
import numpy as np
import pytest

from mammoqc.errors import MammoqcError
from mammoqc.reading import read
from testkit.forms import every_form
from testkit.images import phantom, write

PAPER = {"reconstruction", "kld", "ocsvm", "cvae_ensemble", "erosion", "pectoral"}


def test_a_result_holds_every_detector(model, tmp_path):
    result = model.score(write(tmp_path / "a.dcm", phantom(1, "CC"), ViewPosition="CC"))
    assert (result.status, result.model, result.view) == ("scored", model.id, "CC")
    assert result.detectors.keys() == PAPER
    assert result.detectors["pectoral"].score is None
    assert result.flagged == (result.score >= result.threshold)


def test_a_bright_object_is_flagged_and_boxed_in_the_stored_pixels(model, tmp_path):
    large = cv2.resize(phantom(2, "CC"), (1024, 1280))
    cv2.ellipse(large, (0, 640), (160, 260), 0, 0, 360, 255, cv2.FILLED)
    result = model.score(write(tmp_path / "a.dcm", large[:, ::-1], ViewPosition="CC"))
    assert result.outcome == "flag"
    assert (result.hints[0].category, result.hints[0].kind) == ("implant", "device")
    assert result.hints[0].box == pytest.approx((864, 380, 160, 520), abs=20)


def test_a_blank_image_is_flagged(model, tmp_path):
    result = model.score(write(tmp_path / "a.dcm", np.zeros((640, 512), np.uint8)))
    assert result.outcome == "flag"
    assert result.hints[0].category == "incorrect_exposure"


def test_what_cannot_be_judged_neither_passes_nor_stops_the_batch(model, tmp_path):
    write(tmp_path / "1-raw.dcm", phantom(1), PresentationIntentType="FOR PROCESSING")
    whole = write(tmp_path / "3-good.dcm", phantom(1)).read_bytes()
    (tmp_path / "2-half.dcm").write_bytes(whole[: len(whole) // 2])
    raw, half, good = (result for _, result in model.score_all(tmp_path))
    assert (raw.status, half.status, good.status) == ("skipped", "failed", "scored")
    for result in (raw, half):
        assert (result.outcome, result.score, result.flagged) == ("unjudged", None, None)
        assert result.reason


def test_a_missing_file_is_an_error(model, tmp_path):
    with pytest.raises(MammoqcError, match="not a file"):
        model.score(tmp_path / "gone.dcm")


def test_a_score_does_not_depend_on_its_batch(model, tmp_path):
    images = [read(write(tmp_path / f"{seed}.dcm", phantom(seed))) for seed in range(3)]
    together = [assessment.result for assessment in model.assess(images)]
    assert together == [model.assess([image])[0].result for image in images]


def test_every_form_of_an_image_gets_the_same_score(model, tmp_path):
    scores = [model.score(path).score for path in every_form(phantom(3), tmp_path).values()]
    assert len(scores) > 50
    assert max(scores) - min(scores) <= 0.1
