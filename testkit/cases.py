"""Cases made straight from pixels, without a file."""

from mammoqc.imaging.preprocessing import prepare
from mammoqc.mammogram import Header, Mammogram, Pose


def case_of(pixels, spacing_mm=0.42, **header):
    return prepare(Mammogram(Header(**header), pixels, spacing_mm, Pose(*pixels.shape)))
