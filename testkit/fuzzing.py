"""Mutated files, and a run that reads them in the decoder pool."""

import random
import re
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

from pydicom import uid

from mammoqc.decoders import DecoderPool
from mammoqc.mammogram import Unjudged
from mammoqc.reading import read_header
from testkit.forms import export_forms, greyscale_forms, lossy_forms, syntax_forms
from testkit.images import phantom

FAULTS = ("decoder_crashed", "decoder_timeout")
_EXTREMES = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\x01\0\0\0", b"\0\0\0\x80")
_TOKENS = (
    b"\xfe\xff\x00\xe0",
    b"\xfe\xff\xdd\xe0",
    b"\xff\xd9",
    b"SQ",
    b"UN",
    b"\\",
    b"nan",
    b"1e308",
)
_LANDMARKS = re.compile(
    rb"\x28\x00..[A-Z\x02]|\xe0\x7f\x10\x00|\xff[\x51\x52\x90\xc0-\xc4\xda\xf7]", re.S
)


def fixtures(folder: Path, *, exports: bool) -> list[bytes]:
    pixels = phantom(0, shape=(96, 72))
    uids = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
    fixed = {keyword: uid.generate_uid(entropy_srcs=[keyword]) for keyword in uids}
    forms = lossy_forms(pixels, folder, **fixed)
    jpeg = forms.pop("jpeg")
    if exports:
        return [path.read_bytes() for path in (jpeg, *export_forms(pixels, folder).values())]
    forms |= syntax_forms(pixels, folder, **fixed) | greyscale_forms(pixels, folder, **fixed)
    # Only a long image takes the reduced JPEG 2000 path.
    long = syntax_forms(phantom(0, shape=(2000, 200)), folder / "long", **fixed)
    return [path.read_bytes() for path in (*forms.values(), long["jpeg-2000"], long["htj2k"])]


def mutate(original: bytes, rng: random.Random) -> bytes:
    """One to four changes, most of them in the header or at a codec's markers."""
    data = bytearray(original)
    landmarks = [found.start() for found in _LANDMARKS.finditer(original[:2500])] or [0]
    for _ in range(rng.randint(1, 4)):
        at = rng.choice(
            [
                rng.randrange(1500),
                rng.choice(landmarks) + rng.randrange(24),
                rng.randrange(len(original)),
            ]
        ) % max(len(data), 1)
        match rng.randrange(10):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + rng.randint(1, 64)]
            case 2:
                data[at:at] = data[at : at + rng.randint(1, 200)] * rng.randint(1, 20)
            case 3 | 4 | 5:
                token = rng.choice(_EXTREMES + _TOKENS)
                data[at : at + len(token)] = token
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def fuzz(
    count: int, seed: int, *, exports: bool = False, keep: Path | None = None
) -> tuple[Counter[str], float]:
    """How often each outcome came, and the seconds that the slowest file took."""
    outcomes: Counter[str] = Counter()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder, DecoderPool(1, timeout=20) as pool:
        originals, path = fixtures(Path(folder), exports=exports), Path(folder) / "mutant.dcm"
        pool.read(path)  # starts the child, outside the timing
        for index in range(count):
            rng = random.Random(f"{seed}/{index}")
            path.write_bytes(mutate(rng.choice(originals), rng))
            start = time.monotonic()
            read_header(path)  # in this process, as a listener does
            answer = pool.read(path)
            slowest = max(slowest, time.monotonic() - start)
            outcome = answer.reason_code if isinstance(answer, Unjudged) else "read"
            outcomes[outcome] += 1
            if keep and outcome in FAULTS:
                keep.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, keep / f"{seed}-{index}-{outcome}")
    return outcomes, slowest
