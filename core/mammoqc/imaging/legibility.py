"""Pictures in which nothing can be read. A rule flags them, as no detector can be trusted."""

import numpy as np

from mammoqc.imaging.preprocessing import Case

# A window for two more bits than the values have leaves a quarter of the grey range.
MOST_RANGE = 64
WHITE, MOST_WHITE = 250, 0.85  # a large implant saturates less of the breast than this


def why_illegible(case: Case) -> str | None:
    if case.blank:
        return "The image is blank: no breast is seen."
    pixels = case.mammogram.pixels[::2, ::2]
    tissue = pixels[case.breast[::2, ::2]]
    if np.percentile(tissue, 99.5) - np.percentile(pixels, 2) <= MOST_RANGE:
        return "The breast has almost no contrast. Check the exposure, and the file's window."
    if np.mean(tissue >= WHITE) > MOST_WHITE:
        return "The breast is almost all white. Check the exposure, and the file's window."
    return None
