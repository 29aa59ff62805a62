"""How sure a check's hint is. docs/evidence/gross-faults.md gives the evidence for each value."""

import numpy as np

# A limit lies past every ordinary image that was seen, but other machines may come near it.
AT_THE_LIMIT, FAR_PAST_THE_LIMIT = 0.6, 0.97
DECISIVE = 0.9  # from here, a fault that spoils the picture gives the only hint


def confidence_past(
    value: float,
    limit: float,
    far: float,
    between: tuple[float, float] = (AT_THE_LIMIT, FAR_PAST_THE_LIMIT),
) -> float:
    """It rises evenly as the value goes from the limit to `far`, which may lie on either side."""
    way = (value - limit) / (far - limit) if far != limit else 1
    return round(float(np.interp(way, (0, 1), between)), 2)
