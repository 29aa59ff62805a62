"""The options of the paper's method. Their defaults are the paper's choices."""

from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from mammoqc.detectors.cvae import PAPER_MEMBERS, Ensemble, ScoreName
from mammoqc.detectors.erosion import ErosionSettings
from mammoqc.detectors.pectoral import PectoralSettings

Architecture = Literal["vanilla", "resnet"]


class NetworkSettings(BaseModel, frozen=True, extra="forbid"):
    architecture: Architecture = "vanilla"
    height: int = Field(512, gt=0, le=1024, multiple_of=32)
    width: int = Field(256, gt=0, le=1024, multiple_of=32)
    channels: int = Field(8, gt=0, le=64)  # of the first layer
    latent: int = Field(512, gt=0, le=4096)

    @model_validator(mode="before")
    @classmethod
    def _resnet_has_its_own_defaults(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("architecture") == "resnet":
            return {"height": 256, "latent": 256} | given
        return given

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width


class PaperSettings(BaseModel):
    epochs: int = Field(100, gt=0)
    batch_size: int = Field(64, ge=2)
    learning_rate: float = Field(5e-4, gt=0)
    network: NetworkSettings = NetworkSettings()
    ensemble: Ensemble = "mean"
    members: tuple[ScoreName, ...] = Field(PAPER_MEMBERS, min_length=1)  # of the ensemble
    outlier_ratio: float = Field(0.005, gt=0, le=0.5)  # the one-class SVM's nu
    erosion: ErosionSettings = ErosionSettings()
    pectoral: PectoralSettings = PectoralSettings()
