"""The checks of exposure, contrast, noise and missing parts, on real images with simulated faults.

    python -m benchmarks.gross_faults FOLDER... [--each 20] [--fault NAME]... [--ordinary]

Each device in each FOLDER gives a sample. Every fault is saved as 12-bit DICOM with a window, and
as a JPEG export, and is read back. No network runs, so a model can only flag more.
`--ordinary` instead checks every file as it is, and lists those that these checks flag.
"""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from mammoqc.checks.confidence import DECISIVE
from mammoqc.checks.quality import image_quality
from mammoqc.checks.rules import read_rules
from mammoqc.files import find_files
from mammoqc.imaging.legibility import why_illegible
from mammoqc.imaging.preprocessing import prepare
from mammoqc.mammogram import Header, Mammogram, Unjudged
from mammoqc.measurements.positioning import Positioning
from mammoqc.reading import read, read_header
from mammoqc.result import Landmarks
from testkit.gross_faults import CATEGORIES, FAULTS
from testkit.images import write

RULES = read_rules()


def main(
    folders: list[Path],
    each: int = 20,
    fault: Annotated[list[str] | None, typer.Option()] = None,
    ordinary: bool = False,
    seed: int = 1,
) -> None:
    devices = defaultdict(list)
    for folder in folders:
        for path in find_files([folder]):
            if isinstance(header := read_header(path), Header):
                devices[header.device or str(folder)].append(path)
    if ordinary:
        _ordinary(devices)
    else:
        _faulty(devices, fault or list(FAULTS), each, seed)


def _faulty(devices: dict[str, list[Path]], faults: list[str], each: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    counts: dict[tuple[str, str], dict[str, Counter[str]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    was_right: dict[bool, list[bool]] = {True: [], False: []}
    with tempfile.TemporaryDirectory() as scratch:
        for device, paths in devices.items():
            for index in random.permutation(len(paths))[:each]:
                image = read(paths[index])
                for name in faults:
                    pixels = FAULTS[name](image.pose.turn_back(image.pixels))
                    for form, path in _saved(pixels, image.header, Path(scratch)).items():
                        hint, confidence = _first_hint(read(path))
                        counts[name, form][device][hint] += 1
                        if confidence:
                            was_right[confidence >= DECISIVE].append(hint == CATEGORIES[name])

    print(f"{'Fault':38} {'Form':7} {'Right hint':>11} {'Worst device':>13}  Otherwise")
    for (name, form), by_device in counts.items():
        right, total = CATEGORIES[name], sum(by_device.values(), Counter())
        worst = min(by_device.values(), key=lambda count: count[right] / count.total())
        shares = (f"{count[right]}/{count.total()}" for count in (total, worst))
        others = {answer: n for answer, n in total.items() if answer != right}
        print("{:38} {:7} {:>11} {:>13} ".format(name, form, *shares), others or "")
    for sure, rights in was_right.items():
        level = f"{DECISIVE} or more" if sure else f"under {DECISIVE}"
        print(f"Hints of confidence {level}: {sum(rights)} of {len(rights)} right")


def _ordinary(devices: dict[str, list[Path]]) -> None:
    for device, paths in devices.items():
        hints = {path: _first_hint(read(path)) for path in paths}
        flagged = {path: hint for path, hint in hints.items() if hint[0] != "none"}
        print(f"{device}: {len(flagged)} of {len(paths)} flagged")
        for path, hint in flagged.items():
            print(f"    {path.name} {hint}")


def _saved(pixels: np.ndarray, header: Header, folder: Path) -> dict[str, Path]:
    cv2.imwrite(str(folder / "a.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])
    dicom = write(
        folder / "a.dcm",
        1000 + 8 * pixels.astype(np.uint16),
        WindowCenter=2020.5,
        WindowWidth=2041,
        ViewPosition=header.view,
        PatientOrientation=list(header.orientation) or None,
    )
    return {"DICOM": dicom, "export": folder / "a.jpg"}


def _first_hint(image: Mammogram | Unjudged) -> tuple[str, float]:
    """What every model gives, whatever its networks see."""
    if isinstance(image, Unjudged):
        return image.reason_code, 0
    case = prepare(image)
    hints = image_quality(case, Positioning(image.header.view, Landmarks(), {}), RULES).hints
    if hints:
        return hints[0].category, hints[0].confidence
    return "incorrect_exposure" if why_illegible(case) else "none", 0


if __name__ == "__main__":
    cv2.setNumThreads(1)
    typer.run(main)
