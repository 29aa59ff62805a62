"""How to turn a stored image so that it hangs as radiographers expect."""

from mammoqc.mammogram import Mammogram
from mammoqc.result import Result
from mammoqc_service.store.results import Turn

_FROM_ABOVE = ("CC", "XCCL", "XCCM")


def turn_to_hang(mammogram: Mammogram, result: Result) -> Turn:
    """The chest wall goes to the left. At the top is the armpit, or from above the outer side."""
    pose = mammogram.pose
    turn = Turn(transposed=pose.transposed, flipped_x=pose.flipped_x, flipped_y=pose.flipped_y)
    if result.view in _FROM_ABOVE:  # the pixels do not show which side is the outer one
        directions = mammogram.header.orientation
        downwards = directions[0 if pose.transposed else 1] if len(directions) == 2 else ""
        return turn.model_copy(update={"flipped_y": downwards[:1] == result.laterality})
    if result.landmarks and (line := result.landmarks.pectoral_line):
        lower, upper = (point[0 if pose.transposed else 1] for point in line)
        return turn.model_copy(update={"flipped_y": lower < upper})
    return turn
