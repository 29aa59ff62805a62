"""What can be set about training: by a TOML file, by MAMMOQC_* variables, or by options."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from mammoqc.calibration.fusion import FULL, PAPER, Fusion
from mammoqc.errors import MammoqcError
from mammoqc_training.paper_settings import PaperSettings

# The full method's CVAE decides no flag, so by default it is small and quick.
SMALL_CVAE = {"height": 256, "width": 128, "latent": 64}


class TeachingSettings(BaseModel, frozen=True, extra="forbid"):
    """For the detectors of the full method. None of their costs grows with the archive."""

    images: int = Field(3000, ge=50)  # real ones, at most
    simulations: int = Field(1000, ge=100)
    epochs: int = Field(4, gt=0)  # of the patch classifier
    bank: int = Field(3000, ge=500)  # centres of groups of patches
    suspect_share: float = Field(0.05, gt=0, le=0.3)
    leave_out: tuple[str, ...] = ()  # simulated faults that the archive cannot teach
    whole_frames: bool = True  # false for cropped images, which get no exposure detector


class TrainSettings(BaseSettings, PaperSettings):
    model_config = SettingsConfigDict(
        env_prefix="MAMMOQC_", env_nested_delimiter="__", extra="forbid", frozen=True
    )

    method: Literal["full", "paper"] = "full"
    teaching: TeachingSettings = TeachingSettings()
    seed: int = Field(0, ge=0, lt=2**32)

    validation_share: float = Field(0.05, gt=0, le=0.3)  # of patients
    calibration_share: float = Field(0.25, gt=0, le=0.5)
    flag_share: float = Field(0.02, gt=0, le=0.5)  # of ordinary images
    # Finds the patient in a file's path (the match, or its first group), in place of PatientID.
    patient_pattern: re.Pattern[str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _full_method_has_a_small_cvae(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given if given.get("method") == "paper" else {"network": SMALL_CVAE} | given

    @property
    def fusion(self) -> Fusion:
        if self.method == "paper":
            return PAPER
        return FULL if self.teaching.whole_frames else FULL.without("exposure")

    @classmethod
    def load(cls, config: Path | None = None, **options: object) -> Self:
        """Options that are not None come first, then variables, then the file."""
        try:
            values = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
            for name, value in EnvSettingsSource(cls)().items():
                both_tables = isinstance(value, dict) and isinstance(values.get(name), dict)
                values[name] = values[name] | value if both_tables else value
            values |= {name: value for name, value in options.items() if value is not None}
            return cls(**values)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
            raise MammoqcError(f"bad training setting. {'; '.join(faults)}") from None
        except SettingsError as error:
            raise MammoqcError(f"bad training setting: {error}") from None
        except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
            raise MammoqcError(f"cannot read {config} as UTF-8 TOML: {error}") from None
