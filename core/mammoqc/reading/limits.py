"""What a file may ask of us. Each limit is well above what a real mammogram needs."""

FILE_BYTES = 256 << 20  # also of a deflated data set once inflated
PIXELS = 64_000_000  # film scanned at 43.5 micrometres has about 38 million
MIN_SIDE = 64
HEADER_BYTES = 16 << 20  # all that is parsed before the pixels
HEADER_ELEMENTS = 50_000  # with the items of sequences
NESTING = 16
FRAGMENTS = 100_000
TEXT_LENGTH = 64  # of each fact taken from the header
DECODER_BYTES = 2 << 30
