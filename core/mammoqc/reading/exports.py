"""A PNG, JPEG, TIFF or PGM file, from its header to its Frame."""

import io
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from mammoqc.arrays import Gray
from mammoqc.mammogram import Header
from mammoqc.reading import colour, jpeg, limits
from mammoqc.reading.frame import Frame, working_shape
from mammoqc.reading.greyscale import look_up, to_bytes
from mammoqc.reading.margins import cut, find_content
from mammoqc.reading.polarity import looks_inverted
from mammoqc.reading.ranges import as_whole_numbers, nominal_level
from mammoqc.reading.refusal import Refusal, cut_short
from mammoqc.reading.resample import resample
from mammoqc.reading.subject import check_subject


class ExportFile:
    header = Header()

    def __init__(self, file: BinaryIO, kind: str) -> None:
        self._file, self._kind = file, kind

    def check(self) -> Image.Image:
        """Raise the Refusal that the header alone decides."""
        size = self._file.seek(0, io.SEEK_END)
        limits.check_bytes(size)
        try:
            image = Image.open(self._file, formats=[self._kind])
        except Image.DecompressionBombError:
            raise Refusal(
                "too_large", f"The image has more than {limits.PIXELS:,} pixels."
            ) from None
        limits.check_size(image.height, image.width, size)
        if self._kind != "JPEG" and getattr(image, "is_animated", False) and _is_stack(image):
            raise Refusal("multi_frame", "Images with several frames are not judged.")
        return image

    def frame(self) -> Frame:
        try:
            grey = self._grey(self.check())
        except OSError as error:
            if "truncated" in str(error).lower():  # Pillow has no class for it
                raise cut_short() from None
            raise
        content = find_content(grey)
        fine, warnings = cut(grey, content), []
        pixels = resample(fine, working_shape(*fine.shape))
        if looks_inverted(pixels):
            fine = ~fine
            pixels = resample(fine, working_shape(*fine.shape))  # anew, so that halves round alike
            warnings.append("The background is bright, so the image was inverted.")
        check_subject(pixels)
        return Frame(
            pixels,
            (grey.shape[0], grey.shape[1]),
            warnings=tuple(warnings),
            fine=fine,
            content=None if fine.shape == grey.shape else content,
        )

    def _grey(self, image: Image.Image) -> Gray:
        match getattr(image, "tile", None):
            case [("ppm", _, offset, ("L", maximum))]:  # Pillow would scale it pixel by pixel
                return self._binary_pgm(image, offset, maximum)
        ImageOps.exif_transpose(image, in_place=True)
        if self._kind == "JPEG" and image.mode in ("L", "RGB"):
            self._check_jpeg_complete(image)
        if image.mode in ("I", "F") or image.mode.startswith("I;16"):
            return _deep_grey(np.asarray(image))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "black"), image.convert("RGBA")
            )
        if image.mode == "L":
            return np.asarray(image)
        return colour.to_grey(np.asarray(image.convert("RGB")))

    def _binary_pgm(self, image: Image.Image, offset: int, maximum: int) -> Gray:
        dtype = np.dtype(">u2" if maximum > 255 else "u1")
        size = image.width * image.height * dtype.itemsize
        self._file.seek(offset)
        if len(data := self._file.read(size)) < size:
            raise cut_short()
        values = np.frombuffer(data, dtype).reshape(image.height, image.width).astype(np.uint16)
        if maximum == 0xFFFF:  # what most writers state for any depth over 8 bits
            return _deep_grey(values)
        return look_up(values, to_bytes(np.arange(1 << 16) / maximum))

    def _check_jpeg_complete(self, image: Image.Image) -> None:
        corners = [image.getpixel((x, y)) for x in (0, -1) for y in (0, -1)]
        if 128 in corners or (128, 128, 128) in corners:
            self._file.seek(0)
            jpeg.decode_complete(
                self._file.read(), 8, lambda d: np.asarray(Image.open(io.BytesIO(d)))
            )


def _is_stack(image: Image.Image) -> bool:
    """Whether the second page is another image, and not a thumbnail of the first."""
    if image.format != "TIFF":
        return True
    size = image.size
    image.seek(1)
    same = image.size == size
    image.seek(0)
    return same


def _deep_grey(values: Gray) -> Gray:
    if values.dtype.kind == "f":
        values = as_whole_numbers(values)
    lowest, highest = values.min(), values.max()
    if not (0 <= lowest <= highest < 1 << 16 or -(1 << 15) <= lowest <= highest < 1 << 15):
        raise Refusal("unsupported_encoding", "The pixel values do not fit in 16 bits.")
    patterns = np.arange(1 << 16, dtype=np.uint16)
    meant = (patterns.view(np.int16) if lowest < 0 else patterns).astype(np.int32)
    return look_up(values.astype(np.uint16, copy=False), to_bytes(nominal_level(meant, values)))
