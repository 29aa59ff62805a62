"""The pools that images are in, and the labels that people give."""

from typing import Literal

# By the latest result. `sampled` images have passed too, and were drawn for a spot check.
Pool = Literal["flagged", "sampled", "passed", "unjudged"]
Label = Literal["outlier", "inlier", "uncertain"]
