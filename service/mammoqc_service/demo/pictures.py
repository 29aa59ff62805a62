"""The clinic's pictures: a few real films, placed well and badly, and scored by the real model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from mammoqc.imaging.preprocessing import prepare
from mammoqc.mammogram import Mammogram
from mammoqc.model import Model
from mammoqc.simulation import simulate
from mammoqc_service.pipeline import scoring
from mammoqc_service.pipeline.recording import ScoredImage

Kind = Literal["plain", "shallow", "cut_off", "arm", "pacemaker"]
Pictures = dict[tuple[str, Kind], ScoredImage]  # of one woman, by view
_SHALLOW = 0.09  # of the frame's width, lost at the chest wall


def score(model: Model, women: Sequence[Mapping[str, Mammogram]]) -> list[Pictures]:
    return [
        {
            (view, kind): scoring.score(model, [picture])[0]
            for view, film in films.items()
            for kind, picture in _variants(view, film)
        }
        for films in women
    ]


def _variants(view: str, film: Mammogram) -> Iterator[tuple[Kind, Mammogram]]:
    def with_fault(name: str) -> Mammogram:
        return simulate(prepare(film), [name], np.random.default_rng(3), restyle=False).mammogram

    lost = round(_SHALLOW * film.pixels.shape[1])
    yield "plain", film
    yield "shallow", replace(film, pixels=np.pad(film.pixels[:, lost:], ((0, 0), (0, lost))))
    yield "cut_off", with_fault("cut_off")
    if view == "RMLO":
        yield "arm", with_fault("arm")
    if view == "LMLO":
        yield "pacemaker", with_fault("pacemaker")
