"""The view, the landmarks and the positioning measurements of one image."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mammoqc.arrays import Mask
from mammoqc.imaging.preprocessing import Case, bounds_or_all
from mammoqc.mammogram import Point
from mammoqc.measurements.anatomy import Anatomy, Network, find_anatomy
from mammoqc.measurements.geometry import MuscleLine, nipple_line
from mammoqc.result import Landmarks

Values = dict[str, float | None]

SURE_OF_VIEW = 0.75  # to fill in a view that the header lacks
SURELY_NO_MLO, SURELY_NO_CC = 0.3, 0.99  # the sign `oblique`, to overrule the header
_LEAST_MLO_MUSCLE = 0.3  # of the breast's height
SIDE_VIEWS = ("MLO", "ML", "LM", "LMO", "AT")  # seen from the side, so they have a top
_EDGE_PIXELS = 3
_UNREPORTED_SIGNS = ("upside_down", "nipple_shown", "fold_shown")
_SIDE_VIEW_SIGNS = ("fold_open", "sagging")


@dataclass(frozen=True)
class Positioning:
    view: str | None  # as it is judged
    landmarks: Landmarks
    values: Values
    nipple_line: tuple[Point, Point] | None = None  # in the stored image's pixels


def measure_positioning(network: Network, case: Case) -> Positioning:
    if case.blank:
        return Positioning(case.mammogram.header.view, Landmarks(), {})
    anatomy = find_anatomy(network, case.mammogram.pixels, case.breast)
    view = judged_view(case, anatomy)
    if view in SIDE_VIEWS and anatomy.signs["upside_down"] > 0.5:
        turned = turned_over(case)
        other = find_anatomy(network, turned.mammogram.pixels, turned.breast)
        if other.signs["upside_down"] < anatomy.signs["upside_down"]:
            case, anatomy = turned, other
    return positioning_of(anatomy, case, view)


def judged_view(case: Case, anatomy: Anatomy) -> str | None:
    """The header's view, unless it has none or the pixels show the other standard one."""
    header, oblique, edge = case.mammogram.header, anatomy.signs["oblique"], anatomy.muscle_edge
    if header.view is None:
        seen = "MLO" if oblique > 0.5 else "CC"
        return seen if max(oblique, 1 - oblique) >= SURE_OF_VIEW else None
    if header.partial_view or header.implant_displaced:
        return header.view
    if header.view == "MLO" and oblique <= SURELY_NO_MLO:
        return "CC"
    if header.view == "CC" and oblique >= SURELY_NO_CC and edge is not None:
        # A CC view that is turned to the side also looks oblique, but shows little muscle.
        _, top, _, height = bounds_or_all(case.breast)
        start, end = (edge[[0, -1], 1] - top) / height
        return "MLO" if start < 0.1 and end - start > _LEAST_MLO_MUSCLE else "CC"
    return header.view


def turned_over(case: Case) -> Case:
    """Only the frame, its pose and the breast's mask, which are all that is measured here."""
    old = case.mammogram
    pose = replace(old.pose, flipped_y=not old.pose.flipped_y)
    mammogram = replace(old, pixels=old.pixels[::-1], pose=pose)
    return replace(case, mammogram=mammogram, breast=case.breast[::-1])


def positioning_of(anatomy: Anatomy, case: Case, view: str | None) -> Positioning:
    """Measure landmarks, whether the network found them or a person marked them."""
    mammogram, nipple, edge = case.mammogram, anatomy.nipple, anatomy.muscle_edge
    wall = bounds_or_all(case.breast)[0] - 0.5
    from_side = view in SIDE_VIEWS
    muscle = None
    if edge is not None:
        muscle = MuscleLine.along(edge, wall) if from_side else MuscleLine.before(edge)
    far_end = None
    if nipple and (view == "CC" or (view == "MLO" and muscle)):
        far_end = nipple_line(nipple, muscle if from_side else None, wall)
    pnl = math.dist(nipple, far_end) if nipple and far_end else None

    lengths: Values = {}
    values: Values = {
        "chest_wall_gap_ratio": _gap(case.breast) / max(case.breast.shape),
        "depth_ratio": bounds_or_all(case.breast)[2] / max(case.breast.shape),
        "edge_contact_ratio": _edge_contact(case.breast, from_side=from_side),
    }
    if view in ("CC", "MLO"):
        lengths["pnl"] = pnl
        lengths["pectoral_width"] = None if edge is None else max(edge[:, 0].max() - wall, 0)
    if view == "MLO":
        lengths["pectoral_reach"] = muscle.reach(nipple) if muscle and nipple else None
        fold = anatomy.inframammary_fold
        values["fold_level_ratio"] = fold[1] / len(case.breast) if fold else None
        values |= _muscle_values(muscle, nipple, case.breast, wall)
    if view == "CC":
        values["nipple_angle_deg"] = nipple and _nipple_angle(nipple, case.breast, wall)
    for name, pixels in lengths.items():
        known = pixels is not None and mammogram.spacing_stated
        values[f"{name}_mm"] = (pixels or 0) * mammogram.spacing_mm if known else None
    for sign, chance in anatomy.signs.items():
        if sign not in _UNREPORTED_SIGNS and (from_side or sign not in _SIDE_VIEW_SIGNS):
            values[f"{sign}_probability"] = chance
    if nipple is None:
        values["nipple_in_profile_probability"] = None
    values["facing_deg"] = 90 * mammogram.pose.transposed + 180 * mammogram.pose.flipped_x

    def stored(point: Point) -> Point:
        x, y = mammogram.pose.stored_point(point, case.breast.shape)
        return round(x, 1), round(y, 1)

    fold = anatomy.inframammary_fold if from_side else None
    return Positioning(
        view,
        Landmarks(
            nipple=nipple and stored(nipple),
            pectoral_line=muscle and (stored(muscle.lower), stored(muscle.upper)),
            inframammary_fold=fold and stored(fold),
        ),
        {name: None if v is None else round(float(v), 3) for name, v in sorted(values.items())},
        (stored(nipple), stored(far_end)) if nipple and far_end else None,
    )


def _muscle_values(
    muscle: MuscleLine | None, nipple: Point | None, breast: Mask, wall: float
) -> Values:
    _, _, depth, height = bounds_or_all(breast)
    return {
        "pectoral_angle_deg": muscle.angle if muscle else None,
        "pectoral_bulge_ratio": muscle.bulge if muscle else None,
        "pectoral_length_ratio": (muscle.lower[1] - muscle.upper[1]) / height if muscle else 0,
        "pectoral_reach_ratio": muscle.reach(nipple) / depth if muscle and nipple else None,
    }


def _nipple_angle(nipple: Point, breast: Mask, wall: float) -> float:
    """How far a CC view's nipple lies to one side, seen from the middle of the breast's base."""
    depths = breast[:, ::4].sum(1)
    body = np.flatnonzero(depths > 0.3 * depths.max())  # without the thin tissue of the cleavage
    return math.degrees(math.atan2(abs(nipple[1] - body.mean()), nipple[0] - wall))


def _gap(breast: Mask) -> float:
    """From the chest-wall edge. A breast that lies askew may still touch it with one corner."""
    starts = np.sort(breast.argmax(1)[breast.any(1)])
    return float(starts[round(0.3 * len(starts))])


def _edge_contact(breast: Mask, *, from_side: bool) -> float:
    """The longest stretch of the breast's front half that an edge of the frame cuts."""
    left, _, depth, _ = bounds_or_all(breast)
    front = breast[:, left + depth // 2 :]
    stretches = [front[:, -_EDGE_PIXELS:].any(1), front[-_EDGE_PIXELS:].any(0)]
    if not from_side:
        stretches.append(front[:_EDGE_PIXELS].any(0))
    return float(max(stretch.sum() for stretch in stretches) / depth)
