"""Why a file gets no score."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from mammoqc.mammogram import Header, Unjudged

SkipCode = Literal[
    "not_an_image",
    "other_modality",
    "not_a_mammogram",
    "for_processing",
    "tomosynthesis",
    "multi_frame",
    "several_views",
    "contrast_enhanced",
    "not_screening_view",
    "colour_image",
    "too_small",
    "own_result",
]
FailureCode = Literal[
    "unreadable_file",
    "empty_file",
    "truncated",
    "damaged_header",
    "damaged_pixels",
    "unsupported_encoding",
    "too_large",
    "decoder_crashed",
    "decoder_timeout",
]
REASON_CODES: tuple[str, ...] = (*get_args(SkipCode), *get_args(FailureCode))


class Refusal(Exception):
    """Ends the reading of a file. The reason is our own text, and quotes none of the file's."""

    def __init__(self, code: SkipCode | FailureCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code

    def unjudged(self, header: Header) -> Unjudged:
        skipped = self.code in get_args(SkipCode)
        return Unjudged("skipped" if skipped else "failed", self.code, str(self), header)


def cut_short() -> Refusal:
    return Refusal("truncated", "The data ends before the image is complete.")


def wrong_size() -> Refusal:
    return Refusal("damaged_pixels", "The pixel data is not of the size that the header states.")


@contextmanager
def refusing(code: FailureCode, reason: str) -> Iterator[None]:
    """Turn whatever a library raises into a Refusal, dropping its text, which may quote values."""
    try:
        yield
    except Refusal:
        raise
    except MemoryError:
        raise Refusal("too_large", "Decoding needs more memory than it is allowed.") from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise Refusal("unreadable_file", f"Cannot read the file: {error.strerror}.") from None
        raise Refusal(code, reason) from None
