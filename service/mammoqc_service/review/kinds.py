"""The pools that images are in, and the labels that people give."""

from typing import Annotated, Literal

from pydantic import StringConstraints

# By the latest result. `expected` images are flagged too, but only for what their header declares.
# `sampled` images have passed too, and were drawn for a spot check.
Pool = Literal["flagged", "expected", "sampled", "passed", "unjudged"]
FLAGS: tuple[Pool, ...] = ("flagged", "expected")
LISTED: tuple[Pool, ...] = (*FLAGS, "sampled")  # each of their images has a row in `cases`
Label = Literal["outlier", "inlier", "uncertain"]
NoteText = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[^\x00]*$")
]
