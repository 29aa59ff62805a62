"""From the detectors' raw values to their scores, and from those to one score and threshold."""

import math
from collections.abc import Mapping

from pydantic import BaseModel, Field

from mammoqc.calibration.fusion import Fusion
from mammoqc.calibration.profile import Moments, Signals
from mammoqc.calibration.recognition import device_chances
from mammoqc.calibration.scale import Scale

Raws = Mapping[str, float | None]
UNNAMED = ""  # stands for the device of files that name none
UNSEEN_DEVICE = (
    "The model has not seen this device, so the starter model's calibration is used. "
    "Train or calibrate with images of the device."
)
UNFAMILIAR_LOOKS = (
    "The file names no device and is unlike the images that the model knows, so the starter "
    "model's calibration is used."
)


class Device(BaseModel, frozen=True):
    images: int
    patients: int
    shifts: dict[str, float]  # added to its raw values, to bring them level with the pool's
    suspect: list[str]  # detectors that find its images unusual as a rule, which no shift may hide
    profile: dict[str, Moments] = {}  # what its images were like, for drift


class GeneralScales(BaseModel, frozen=True):
    """The starter model's, which were fitted on many looks."""

    scales: dict[str, Scale]
    combined: Scale


class Calibration(BaseModel, frozen=True):
    flag_share: float = Field(gt=0, lt=1)  # of ordinary images
    fusion: Fusion
    scales: dict[str, Scale]
    combined: Scale
    devices: dict[str, Device]
    images: int
    set_aside: int  # of those images, as the archive's own outliers
    general: GeneralScales | None = None  # for sources that the calibration says nothing of
    most_unfamiliarity: float = 1  # of a file that names no device, for this calibration to apply

    @property
    def threshold(self) -> float:
        return -math.log10(self.flag_share)

    def for_image(self, raws: Raws, device: str | None) -> "Calibration":
        """This calibration, or the general one if the image's source is unfamiliar or suspect.

        Such a source's ordinary images are unusual here, but only its faults should be flagged.
        """
        if self.general is None or self._covers(raws, device):
            return self
        scales = self.scales | self.general.scales
        return self.model_copy(
            update={"scales": scales, "combined": self.general.combined, "devices": {}}
        )

    def as_general(self) -> GeneralScales:
        scales = {name: self.scales[name] for name in self.fusion.names if name in self.scales}
        return GeneralScales(scales=scales, combined=self.combined)

    def scores(
        self, raws: Raws, device: str | None, looks: Signals | None = None
    ) -> dict[str, float]:
        """The score of each detector that applies.

        A file that names no device gets the shifts of the devices that its image `looks` like.
        """
        levelled = shifted(raws, self.devices.get(device or UNNAMED))
        for name, chance in self._likely_devices(device, looks).items():
            for detector in levelled:
                levelled[detector] += chance * self.devices[name].shifts.get(detector, 0)
        return to_scores(levelled, self.scales)

    def combine(self, scores: Mapping[str, float]) -> float:
        return self.combined(self.fusion(scores))

    def reasons(self, scores: Mapping[str, float]) -> list[str]:
        """The detectors of the deciding term, and of any other that would flag by itself."""
        least = min(self.threshold, self.combine(scores))
        firing = [term for term in self.fusion.terms if self.combined(term(scores)) >= least]
        names = dict.fromkeys(name for term in firing for name in term.weights)
        return [name for name in names if name in scores]

    def warnings(
        self, device: str | None, looks: Signals | None = None, raws: Raws | None = None
    ) -> list[str]:
        known = self.devices.get(device or UNNAMED)
        if known is None and self.general and not self._covers(raws or {}, device):
            return [UNSEEN_DEVICE if device else UNFAMILIAR_LOOKS]
        if self._likely_devices(device, looks):
            return ["The file names no device, so it is calibrated as those that it looks like."]
        if known is None:
            which = "The model has not seen this device" if device else "The file names no device"
            return [f"{which}, so the pooled calibration is used."]
        if known.suspect:
            return [
                f"This device's images were unusual as a rule ({', '.join(known.suspect)}) when "
                "the model was calibrated. Have the device checked."
            ]
        return []

    def _covers(self, raws: Raws, device: str | None) -> bool:
        if known := self.devices.get(device or UNNAMED):
            return not known.suspect
        return not device and (raws.get("unfamiliarity") or 0) <= self.most_unfamiliarity

    def _likely_devices(self, device: str | None, looks: Signals | None) -> dict[str, float]:
        if device or looks is None or UNNAMED in self.devices:  # the last is then under suspicion
            return {}
        return device_chances({name: known.profile for name, known in self.devices.items()}, looks)


def shifted(raws: Raws, device: Device | None) -> dict[str, float]:
    shifts = device.shifts if device else {}
    return {name: raw + shifts.get(name, 0) for name, raw in raws.items() if raw is not None}


def to_scores(raws: Mapping[str, float], scales: Mapping[str, Scale]) -> dict[str, float]:
    return {name: scales[name](raw) for name, raw in raws.items() if name in scales}
