import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammoqc.mammogram import Pose
from mammoqc.measurements.geometry import MuscleLine, nipple_line


def straight(width, length):
    return MuscleLine.along(np.array([(width, 0.0), (0.0, length)]), wall=0)


def test_a_straight_edge_is_its_own_line():
    line = straight(100, 100)
    assert line.lower == pytest.approx((0, 100), abs=1e-6)
    assert line.upper == pytest.approx((100, 0), abs=1e-6)
    assert line.angle == pytest.approx(45)
    assert line.bulge == pytest.approx(0, abs=1e-9)


def test_the_nipple_line_meets_the_muscle_at_a_right_angle():
    line = straight(100, 100)
    assert nipple_line((100, 100), line, wall=0) == pytest.approx((50, 50))
    assert line.reach((100, 100)) == pytest.approx(50 * math.sqrt(2))


def test_below_a_short_muscle_it_ends_at_the_chest_wall():
    line = straight(100, 100)
    assert nipple_line((100, 300), line, wall=0) == pytest.approx((0, 200))
    assert line.reach((100, 300)) == pytest.approx(-50 * math.sqrt(2))
    assert nipple_line((100, 300), None, wall=0) == (0, 300)


def test_a_convex_edge_bulges_and_its_line_starts_from_the_lower_end():
    convex, concave = (
        MuscleLine.along(np.array([(100, 0), (middle, 150), (0, 300)], float), wall=0)
        for middle in (75, 25)
    )
    assert convex.lower == concave.lower == (0, 300)
    assert convex.bulge > 0.05
    assert concave.bulge < -0.05
    assert concave.angle < straight(100, 300).angle < convex.angle


@given(st.floats(20, 200), st.floats(80, 500), st.floats(210, 500), st.floats(100, 600))
def test_the_muscle_reaches_the_line_exactly_when_they_cross_in_the_image(width, length, x, y):
    line = straight(width, length)
    assert line.reach((x, y)) * line.foot((x, y))[0] >= -1e-9
    assert nipple_line((x, y), line, wall=0)[0] >= -1e-9


@given(
    st.tuples(st.booleans(), st.booleans(), st.booleans()), st.integers(0, 29), st.integers(0, 19)
)
def test_a_point_follows_its_pixel_through_every_pose(turn, row, column):
    stored, pose = np.zeros((30, 20), np.uint8), Pose(30, 20, *turn)
    stored[row, column] = 1
    working = pose.apply(stored)
    (y,), (x,) = working.nonzero()
    assert pose.stored_point((x, y), working.shape) == pytest.approx((column, row), abs=1e-9)
    assert pose.working_point((column, row), working.shape) == pytest.approx((x, y), abs=1e-9)


def test_marks_that_stop_short_of_the_chest_wall_go_on_to_it():
    line = MuscleLine.along(np.array([(100.0, 0), (40, 200)]), wall=0)
    assert line.lower == pytest.approx((0, 1000 / 3))
    assert line.reach((200, 290)) > 0
