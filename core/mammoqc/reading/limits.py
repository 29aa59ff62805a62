"""What a file may ask of us. Each limit is well above what a real mammogram needs."""

from mammoqc.reading.refusal import Refusal

FILE_BYTES = 256 << 20  # also of a deflated data set once inflated
PIXELS = 64_000_000  # 24 x 30 cm film scanned at 43.5 micrometres has 38 million
MIN_SIDE = 64
MAX_ELONGATION = 10
HEADER_BYTES = 16 << 20
HEADER_ELEMENTS = 20_000  # with the items of sequences
VALUE_BYTES = 256 << 10  # a longer value is passed over; the longest lookup table has half of it
NESTING = 16
FRAGMENTS = 100_000
TEXT_LENGTH = 64  # of each text taken from the header
DECODER_BYTES = 2 << 30


def check_size(rows: int, columns: int, file_bytes: int) -> None:
    if rows * columns > PIXELS:
        raise Refusal("too_large", f"The image has more than {PIXELS:,} pixels.")
    check_bytes(file_bytes)
    if is_too_small(rows, columns):
        raise Refusal("too_small", f"{columns} x {rows} pixels is too small or narrow to judge.")


def is_too_small(rows: int, columns: int) -> bool:
    shorter, longer = sorted((rows, columns))
    return shorter < MIN_SIDE or longer > MAX_ELONGATION * shorter


def check_bytes(count: int) -> None:
    if count > FILE_BYTES:
        raise Refusal("too_large", f"The file holds more than {FILE_BYTES >> 20} MiB.")
