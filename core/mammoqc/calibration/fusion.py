"""How the detectors' scores become one."""

from collections.abc import Mapping

from pydantic import BaseModel


class Term(BaseModel, frozen=True):
    """One reason to flag: a weighted sum of scores, less a handicap."""

    weights: dict[str, float]
    handicap: float = 0

    def __call__(self, scores: Mapping[str, float]) -> float:
        return sum(w * scores.get(name, 0) for name, w in self.weights.items()) - self.handicap


class Fusion(BaseModel, frozen=True):
    """The strongest reason decides, so a quiet detector cannot drown one that is sure."""

    terms: list[Term]
    # Detectors whose values for ordinary images are smooth and thin out steadily. Only these can
    # tell the archive's outliers from its tail, or be shifted to suit a device.
    smooth: list[str] = []
    # For classifiers, the raw value at which a fault is likelier than not on any device.
    alarms: dict[str, float] = {}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.weights))

    def __call__(self, scores: Mapping[str, float]) -> float:
        return max(term(scores) for term in self.terms)

    def without(self, *names: str) -> "Fusion":
        terms = [term for term in self.terms if not term.weights.keys() & set(names)]
        smooth = [name for name in self.smooth if name not in names]
        alarms = {name: level for name, level in self.alarms.items() if name not in names}
        return Fusion(terms=terms, smooth=smooth, alarms=alarms)


# The worst rank of the three, as when each of them picks its own top share of an archive.
PAPER = Fusion(terms=[Term(weights={name: 1}) for name in ("cvae_ensemble", "erosion", "pectoral")])

# Most of the false flags are spent where most faults are found. The other terms flag only when
# their detector is far surer.
FULL = Fusion(
    terms=[
        Term(weights={"artefacts": 0.85, "novelty": 0.3}),
        Term(weights={"novelty": 1}, handicap=1.0),
        Term(weights={"exposure": 0.45}, handicap=0.3),
    ],
    smooth=["artefacts", "novelty", "exposure"],
    alarms={"artefacts": 0, "exposure": 0},
)
