"""The things that the patch classifier can name."""

from typing import NamedTuple

from mammoqc.result import Category

ORDINARY = 0  # the label of all else; an artefact's label is its place in ARTEFACTS, from 1
UNSURE = 255  # left out of training


class Artefact(NamedTuple):
    category: Category
    looks_like: str


ARTEFACTS = {
    "implant": Artefact("implant", "a breast implant"),
    "pacemaker": Artefact("pacemaker", "a pacemaker, a port or their leads"),
    "loop_recorder": Artefact("loop_recorder", "a cardiac loop recorder"),
    "fold": Artefact("improper_radiography", "skin folds or streaks"),
    "object": Artefact("improper_radiography", "a chin, shoulder or other object in the beam"),
    "band": Artefact("improper_radiography", "a band from the detector"),
    "blur": Artefact("improper_radiography", "gross blur"),
    "calcification": Artefact("atypical_lesion", "unusually coarse calcification"),
    "paddle": Artefact("paddle", "a spot or magnification paddle, or its small field"),
    "wire": Artefact("other", "a localisation wire"),
    "unknown": Artefact("other", "something that is not tissue"),
}
