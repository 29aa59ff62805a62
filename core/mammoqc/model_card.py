"""The model card: a bundle's manifest, as a page that a person can read.

It shows whatever the manifest holds, so a new detector or provenance key needs no change here.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mammoqc.bundle import Manifest
from mammoqc.text import printable

LONGEST_LIST = 8
FEW_TRAINING_IMAGES = 1000
FEW_DEVICE_IMAGES = 50
FEW_FLAGS = 20  # among the calibration images; fewer leave the threshold to chance
OVERFITTED = 1.5  # validation loss over training loss

PURPOSE = """\
This model flags technical outliers among 2D screening mammograms: faults of acquisition, and \
devices in the body. A flag asks a person to look. It is a quality-control aid, not a diagnostic \
device, and a cancer is not a technical outlier."""

LIMITS = [
    "Training measures no accuracy. Run `mammoqc evaluate` on labelled images of other patients.",
    "It has learned what is usual in the data above. Other devices, sites and populations may be "
    "flagged more often, and a fault that was common there may pass as normal.",
    "Faults finer than about half a millimetre, such as slight blur or dust, are not seen.",
    "Age, ethnicity and breast density were not recorded, so nothing is known of bias by them.",
]


def model_card(manifest: Manifest) -> str:
    content = manifest.model_dump(mode="json")
    provenance, calibration = content["provenance"], content["calibration"]
    data, history = provenance.pop("data", {}), provenance.pop("history", [])
    sections = {
        "Purpose": PURPOSE,
        "Limits": "\n".join(
            f"- {line}"
            for line in [*manifest.notices, *_doubts(data, history, calibration), *LIMITS]
        ),
        "Data": _data(data),
        "Detectors": _facts(content["detectors"]),
        "Calibration": _facts({k: v for k, v in calibration.items() if _is_plain(v)}),
        "Training": _history(history),
        "Settings": _facts(provenance.pop("settings", {})),
        "Versions": _facts(provenance.pop("versions", {})),
        "Provenance": _facts(provenance),
    }
    filled = [f"## {title}\n\n{body}\n" for title, body in sections.items() if body]
    return "\n".join(["# Model card\n", *filled])


def _doubts(
    data: dict[str, Any], history: list[dict[str, float]], calibration: dict[str, Any]
) -> Iterator[str]:
    """The limits that this model's own making shows."""
    training = data.get("training", {})
    if 0 < (images := training.get("images", 0)) < FEW_TRAINING_IMAGES:
        yield f"It was trained on only {images} images. A useful model takes a thousand or more."
    devices = training.get("devices", {})
    if len(devices) == 1:
        yield "Its training images name no more than one device."
    elif rare := [_text(name) for name, count in devices.items() if count < FEW_DEVICE_IMAGES]:
        yield f"Under {FEW_DEVICE_IMAGES} training images each come from: {', '.join(rare)}."
    if 0 < calibration.get("images", 0) * calibration["flag_share"] < FEW_FLAGS:
        yield (
            f"The threshold rests on only {calibration['images']} images, so the real share of "
            f"false flags may be far from {100 * calibration['flag_share']:g}%."
        )
    if history and history[-1]["validation"] > OVERFITTED * history[-1]["training"]:
        yield "The autoencoder fits its training patients much better than others."


def _data(parts: dict[str, dict[str, Any]]) -> str:
    """One column for each part of the split."""
    columns = [dict(_flatten(part)) for part in parts.values()]
    names = dict.fromkeys(name for column in columns for name in column)
    ordered = sorted(names, key=lambda name: name if "." in name else "")  # the totals first
    return _table(["", *parts], ([name, *(c.get(name, 0) for c in columns)] for name in ordered))


def _history(history: list[dict[str, float]]) -> str:
    shown = sorted({max(round(len(history) * quarter / 4), 1) for quarter in range(5)})
    rows = [[n, history[n - 1]["training"], history[n - 1]["validation"]] for n in shown if history]
    return _table(["Epoch", "Autoencoder loss", "On validation patients"], rows)


def _facts(facts: Mapping[str, Any]) -> str:
    return _table(["Name", "Value"], _flatten(facts))


def _flatten(facts: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in facts.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [" | ".join(map(_text, row)) for row in rows]
    head = [" | ".join(map(_text, header)), " | ".join(["---"] * len(header))]
    return "\n".join(f"| {line} |" for line in [*head, *lines]) if lines else ""


def _text(value: Any) -> str:
    """Device names come from headers, so nothing in a value may act as Markdown."""
    if isinstance(value, list):
        long = len(value) > LONGEST_LIST and not isinstance(value[0], str)
        return f"{len(value)} values" if long else ", ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.5g}"
    if value is None or value == {}:
        return "none"
    return re.sub(r"[\\`*\[\]<>|&~]|\b_|_\b", r"\\\g<0>", printable(str(value)))


def _is_plain(value: Any) -> bool:
    return not isinstance(value, dict | list)
