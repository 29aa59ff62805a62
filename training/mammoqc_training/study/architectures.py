"""The architecture grid, and VanillaCVAE beside ResNetCVAE."""

from collections.abc import Iterator
from itertools import product
from typing import get_args

from mammoqc.progress import say
from mammoqc_training.evaluation.resampling import figure
from mammoqc_training.paper_settings import Architecture, NetworkSettings
from mammoqc_training.study.bench import Bench
from mammoqc_training.study.grids import Grid
from mammoqc_training.study.network_scores import by_fold, ensemble_of
from mammoqc_training.study.score_tables import numbered
from mammoqc_training.study.tables import Cell, Table, signed


def architecture_tables(bench: Bench, epochs: int, whole_grid: bool) -> Iterator[Table]:
    base = bench.settings.network
    vanilla, resnet = _resized(base, "vanilla"), _resized(base, "resnet", height=0.5, latent=0.5)
    scores = {}
    for network in networks(base, whole_grid):
        say(f"Architecture: {_describe(network)}.")
        changed = bench.settings.model_copy(update={"network": network, "epochs": epochs})
        scores[network] = by_fold(bench, changed)

    ensemble = ensemble_of(bench.settings)
    grid = Grid.search(bench, {_describe(network): s[ensemble] for network, s in scores.items()})
    yield grid.table(
        "architectures",
        "The architecture grid" if whole_grid else "A corner of the architecture grid",
        f"The {bench.settings.ensemble} ensemble alone, after {epochs} epochs.",
    )

    def row(name: str) -> list[Cell]:
        ours, theirs = (bench.out_of_fold(scores[n][name]).auprc() for n in (vanilla, resnet))
        return [numbered(name), figure(ours), figure(theirs), signed(figure(theirs - ours))]

    yield Table(
        "resnet",
        "VanillaCVAE beside ResNetCVAE",
        f"AUPRC after {epochs} epochs, of {_describe(vanilla)} and of {_describe(resnet)}.",
        ["Score", "Vanilla", "ResNet", "Difference"],
        [row(name) for name in scores[vanilla]],
    )


def networks(base: NetworkSettings, whole_grid: bool) -> list[NetworkSettings]:
    """The configured network, then others scaled from it: by default, the paper's own."""
    others = [
        _resized(base, "vanilla"),
        _resized(base, "vanilla", height=0.5, latent=0.5),
        _resized(base, "resnet", height=0.5, latent=0.5),
    ]
    if whole_grid:
        scales = product(get_args(Architecture), (0.5, 1), (1, 2, 4), (0.25, 0.5, 1, 2))
        others += [_resized(base, *scale) for scale in scales]
    return list(dict.fromkeys([base, *others]))


def _resized(
    base: NetworkSettings,
    architecture: Architecture,
    height: float = 1,
    channels: int = 1,
    latent: float = 1,
) -> NetworkSettings:
    return base.model_copy(
        update={
            "architecture": architecture,
            "height": 32 * max(round(base.height * height / 32), 1),
            "channels": base.channels * channels,
            "latent": max(round(base.latent * latent), 1),
        }
    )


def _describe(network: NetworkSettings) -> str:
    return (
        f"{network.architecture} {network.height}x{network.width}, "
        f"{network.channels} channels, latent {network.latent}"
    )
