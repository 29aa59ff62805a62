"""The paper's 15 scores and two ensembles, from a CVAE trained on part of the archive."""

from typing import get_args

import torch

from mammoqc.arrays import Floats, Mask
from mammoqc.detectors.cvae import CvaeSettings, Ensemble, ScoreName, estimated
from mammoqc_training.cvae_fitting import MOST_LATENTS, encode_all
from mammoqc_training.cvae_training import run_name, train_cvae
from mammoqc_training.estimators import Estimator
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import Split, at_most, split_by_patient
from mammoqc_training.study.bench import Bench, Scores

SCORES: tuple[str, ...] = get_args(ScoreName)
ENSEMBLES: dict[str, Ensemble] = {"mean_ensemble": "mean", "minimum_ensemble": "minimum"}


def network_scores(bench: Bench, pool: Mask, settings: TrainSettings) -> Scores:
    """Split `pool` as training does, so that both share their checkpoints."""
    split = split_by_patient(bench.select(pool), settings)
    fitted_on = bench.mask(at_most(split.training, MOST_LATENTS))
    recipe = f"{run_name(split, settings)}/{settings.epochs}/{settings.outlier_ratio}"
    scores = bench.stored(recipe, lambda: _compute(bench, split, fitted_on, settings))
    members: Scores = {name: scores[name][fitted_on] for name in settings.members}
    for name, ensemble in ENSEMBLES.items():
        scores[name] = CvaeSettings.fit(settings.network.shape, members, ensemble).combine(scores)
    return scores


def by_fold(bench: Bench, settings: TrainSettings) -> dict[str, list[Floats]]:
    folds = [network_scores(bench, fold.pool, settings) for fold in bench.folds]
    return {name: [scores[name] for scores in folds] for name in folds[0]}


def ensemble_of(settings: TrainSettings) -> str:
    return f"{settings.ensemble}_ensemble"


def _compute(bench: Bench, split: Split, fitted_on: Mask, settings: TrainSettings) -> Scores:
    cvae = train_cvae(split, bench.cache, settings)

    @torch.no_grad()
    def network(images: Floats) -> list[Floats]:
        batch = torch.from_numpy(images).to(cvae.device, memory_format=torch.channels_last)
        return [output.cpu().numpy() for output in cvae.network(batch)]

    codes = encode_all(network, bench.entries, bench.cache, settings.network.shape)
    scores = codes.losses()
    for name in estimated(SCORES):
        vectors = codes.vectors(name)
        scores[name] = Estimator.fit(name, vectors[fitted_on], settings)(vectors)
    if settings.network != bench.settings.network:
        cvae.checkpoint.unlink(missing_ok=True)  # those of a whole grid would fill the disk
    return scores
