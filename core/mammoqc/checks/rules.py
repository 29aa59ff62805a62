"""A site's rules: the checks' limits, the grade that each leads to, and a complete study."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError, model_validator

from mammoqc.checks.base import ImageCheck, Limits, StudyCheck
from mammoqc.checks.registry import IMAGE_CHECKS, STUDY_CHECKS
from mammoqc.errors import MammoqcError
from mammoqc.result import Check, Grade

DEFAULT_RULES = Path(__file__).with_name("default_rules.toml")
_CHECKS: dict[str, ImageCheck | StudyCheck] = {**IMAGE_CHECKS, **STUDY_CHECKS}


class GradeRule(BaseModel, frozen=True, extra="forbid"):
    """Each list names the checks that lower the grade to that level when they are unmet."""

    inadequate: list[str] = []
    moderate: list[str] = []
    good: list[str] = []
    moderate_from: PositiveInt | None = None  # this many unmet checks of `good` make it moderate

    @property
    def names(self) -> list[str]:
        return [*self.inadequate, *self.moderate, *self.good]

    def __call__(self, checks: Mapping[str, Check]) -> Grade:
        unmet = {name for name, check in checks.items() if check.met is False}
        slight = len(unmet.intersection(self.good))
        if unmet.intersection(self.inadequate):
            return "inadequate"
        if unmet.intersection(self.moderate) or slight >= (self.moderate_from or slight + 1):
            return "moderate"
        return "good" if slight else "perfect"


ViewName = Literal["CC", "MLO", "ML", "LM", "LMO", "XCCL", "XCCM"]


class StudyRule(BaseModel, frozen=True, extra="forbid"):
    """What a complete study has of each breast."""

    views: list[ViewName] = Field(["CC", "MLO"], min_length=1)
    displaced_views: list[ViewName] = ["CC", "MLO"]  # in addition, of a breast with an implant
    both_sides: bool = False  # otherwise a breast of which there is no image needs none


class Rules(BaseModel, frozen=True, extra="forbid"):
    grade: GradeRule
    study: StudyRule = StudyRule()
    limits: dict[str, dict[str, FiniteFloat]] = {}  # by check; only those that are changed

    @model_validator(mode="after")
    def _require_known_names(self) -> Self:
        for name in (*self.grade.names, *self.limits):
            if name not in _CHECKS:
                raise ValueError(f"'{name}' is no check. The checks are {', '.join(_CHECKS)}")
        for name, changed in self.limits.items():
            if unknown := changed.keys() - _CHECKS[name].limits.keys():
                known = ", ".join(_CHECKS[name].limits) or "none"
                raise ValueError(f"{name} has no limit '{min(unknown)}'. Its limits: {known}")
        return self

    def limits_of(self, name: str) -> Limits:
        return {**_CHECKS[name].limits, **self.limits.get(name, {})}


def read_rules(path: Path | str | None = None) -> Rules:
    """The default rules, with `[grade]`, `[study]` and any limits replaced by a site's own."""
    try:
        return Rules.model_validate(_read(DEFAULT_RULES) | (_read(Path(path)) if path else {}))
    except OSError as error:
        raise MammoqcError(f"cannot read the rules {path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = f"{'.'.join(map(str, first['loc']))}: " if first["loc"] else ""
        problem = first["msg"].removeprefix("Value error, ")
        raise MammoqcError(f"the rules {path} are not valid: {place}{problem}") from None
    except ValueError as error:
        raise MammoqcError(f"the rules {path} are not TOML in UTF-8: {error}") from None


def _read(path: Path) -> dict[str, object]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))
