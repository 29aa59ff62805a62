"""From a frame to the crop of the breast that the detectors judge."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import cv2
import numpy as np

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.imaging.segmentation import find_objects
from mammoqc.mammogram import Box, Mammogram

# Of all that leads from a file to a raw value, outside the graphs. Bundles record it, and their
# thresholds hold only for it: a new version must keep the old way for the bundles that ask for it.
VERSION = 1
CROP_SHAPE = (512, 256)
LARGEST_LABEL = 0.06  # of the frame; a lead marker on its plate comes near it


@dataclass(frozen=True)
class Window:
    """A rectangle on the frame. It may reach past the frame's edges, where all is black."""

    x: int
    y: int
    width: int
    height: int

    def cut(self, frame: Gray, shape: tuple[int, int] | None = None) -> Gray:
        """What lies in the window, resized to `shape` if one is given."""
        content = np.zeros((self.height, self.width), frame.dtype)
        on_frame, on_window = self._overlap(frame.shape)
        content[on_window] = frame[on_frame]
        return resize(content, shape) if shape else content

    def paste(self, content: Floats, frame_shape: tuple[int, ...], shrink: int = 1) -> Floats:
        """The inverse of `cut`: lay a map back on an empty frame, made `shrink` times smaller."""
        x, y, width, height = (round(length / shrink) for length in astuple(self))
        small = Window(x, y, max(width, 1), max(height, 1))
        frame = np.zeros(shrunk(frame_shape, shrink), content.dtype)
        on_frame, on_window = small._overlap(frame.shape)
        frame[on_frame] = resize(content, (small.height, small.width))[on_window]
        return frame

    def box(self, cells: Mask, frame_shape: tuple[int, ...]) -> Box:
        """On the frame, the box round the true cells of a grid that covers the window."""
        x, y, width, height = bounds_or_all(cells)
        across, down = self.width / cells.shape[1], self.height / cells.shape[0]
        left, right = (round(self.x + across * edge) for edge in (x, x + width))
        top, bottom = (round(self.y + down * edge) for edge in (y, y + height))
        rows, columns = frame_shape
        left, top = min(max(left, 0), columns - 1), min(max(top, 0), rows - 1)
        return left, top, max(min(right, columns) - left, 1), max(min(bottom, rows) - top, 1)

    def _overlap(self, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        top, left = max(self.y, 0), max(self.x, 0)
        bottom = max(min(self.y + self.height, shape[0]), top)  # there may be no overlap
        right = max(min(self.x + self.width, shape[1]), left)
        return (
            (slice(top, bottom), slice(left, right)),
            (slice(top - self.y, bottom - self.y), slice(left - self.x, right - self.x)),
        )


@dataclass(frozen=True)
class Case:
    """A mammogram with its breast found."""

    mammogram: Mammogram
    breast: Mask  # over the frame; empty if the image is blank
    solid: Mask  # the breast, with any paddle or body part beside it, but no label
    window: Window  # round the breast, twice as high as wide
    crop: Gray  # that window at CROP_SHAPE, with all but the breast blacked out

    @property
    def blank(self) -> bool:
        return not self.breast.any()


def prepare(mammogram: Mammogram) -> Case:
    """Remove text, crop to the breast and pad. The reader has already mirrored right breasts."""
    pixels = mammogram.pixels
    objects = find_objects(pixels)
    breast = objects[0] if objects else np.zeros(pixels.shape, bool)
    x, y, width, height = bounds_or_all(breast)
    half = max(width, (height + 1) // 2)
    window = Window(x, y - (2 * half - height) // 2, half, 2 * half)
    beside = [m for m in objects[1:] if m.mean() > LARGEST_LABEL or m[:, : x + 1].any()]
    solid = np.logical_or.reduce([breast, *beside])
    return Case(mammogram, breast, solid, window, window.cut(pixels * breast, CROP_SHAPE))


def bounds(mask: Mask) -> Box | None:
    """The smallest box that holds the mask, or None if it is empty."""
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return (x, y, width, height) if width else None


def bounds_or_all(mask: Mask) -> Box:
    return bounds(mask) or (0, 0, mask.shape[1], mask.shape[0])


def shrunk(shape: Sequence[int], times: int) -> tuple[int, int]:
    return max(shape[0] // times, 1), max(shape[1] // times, 1)


def resize(image: Gray, shape: Sequence[int]) -> Gray:
    """Resize to (rows, columns), averaging when shrinking."""
    shrinking = shape[0] * shape[1] < image.shape[0] * image.shape[1]
    how = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=how)
