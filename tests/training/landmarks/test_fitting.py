import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mammoqc.inference.runtime import Runtime
from mammoqc.measurements.anatomy import find_anatomy
from mammoqc.measurements.geometry import MuscleLine
from mammoqc.measurements.landmark_network import MAPS, SIGNS
from mammoqc_training.landmarks.__main__ import main
from mammoqc_training.landmarks.distortion import distorted
from mammoqc_training.landmarks.examples import Example, read_examples, split
from mammoqc_training.landmarks.targets import target_of
from testkit.cases import case_of
from testkit.images import phantom

NIPPLE, EDGE = (250, 400), [(110.0, 0.0), (0.0, 330.0)]
SPOTTED = cv2.circle(np.minimum(phantom(0), 150), NIPPLE, 4, 255, cv2.FILLED)
EXAMPLE = Example(
    case_of(SPOTTED, view="MLO"),
    {"nipple": np.array([NIPPLE], float), "muscle_edge": np.array(EDGE)},
    {"oblique": True, "nipple_in_profile": True},
)


@given(st.integers(0, 10_000))
def test_a_mark_stays_on_its_spot_or_goes_with_it(seed):
    changed = distorted(EXAMPLE, np.random.default_rng(seed))
    spot = np.argwhere(changed.case.mammogram.pixels > 220)[:, ::-1]
    if changed.signs["upside_down"]:
        assert not changed.points
    elif len(changed.points["nipple"]):
        assert np.hypot(*(spot.mean(0) - changed.points["nipple"][0])) < 2
    else:
        assert len(spot) < 40


def test_a_network_that_gives_its_targets_finds_the_marks():
    target = target_of(EXAMPLE)
    maps = np.log(np.nan_to_num(target.maps) + 1e-9)
    muscle = MAPS.index("muscle")
    maps[muscle] -= np.log(1 - target.maps[muscle] + 1e-9)
    signs = np.where(target.signs == 1, 9.0, -9.0)
    case = EXAMPLE.case
    found = find_anatomy(lambda _: [maps[None], signs[None]], case.mammogram.pixels, case.breast)
    assert np.hypot(*np.subtract(found.nipple, NIPPLE)) < 0.2
    line, marked = (MuscleLine.along(np.array(edge), 0) for edge in (found.muscle_edge, EDGE))
    assert abs(line.angle - marked.angle) < 0.2
    assert abs(line.upper[0] - marked.upper[0]) < 1.5


def test_the_command_fits_and_exports_with_patients_held_out(tmp_path):
    (tmp_path / "marks").mkdir()
    (tmp_path / "open").mkdir()
    rows = ["path,patient,view,nipple_x,nipple_y,x1,y1,x2,y2"]
    for i in range(8):
        cv2.imwrite(str(tmp_path / f"open/{i}.png"), phantom(i)[:, ::-1])
        rows.append(f"{i}.png,{'abox'[i // 2]},MLO,261,400,401,0,511,330")
    (tmp_path / "marks/open.csv").write_text("\n".join(rows))
    training, held_out = split(list(read_examples(tmp_path, tmp_path / "marks")))
    assert [example.name for example in held_out] == ["4.png", "5.png"]
    assert np.allclose(training[0].points["nipple"], [NIPPLE])

    main(tmp_path, tmp_path / "net.onnx", steps=2, marks=tmp_path / "marks")
    case = EXAMPLE.case
    found = find_anatomy(Runtime().load(tmp_path / "net.onnx"), case.mammogram.pixels, case.breast)
    assert list(found.signs) == list(SIGNS)
    assert all(0 < chance < 1 for chance in found.signs.values())
