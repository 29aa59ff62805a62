"""Read mutated files in the decoder pool, and fail if any crashes or hangs a decoder.

    python -m benchmarks.fuzz_files --count 10000 --seed 0

The fixtures are small phantoms in every form that the tests know, so DCMTK must be installed.
"""

import argparse
import sys
from pathlib import Path

from testkit.fuzzing import FAULTS, fuzz


def main() -> None:
    parser = argparse.ArgumentParser(description="Read mutated files in the decoder pool.")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--exports", action="store_true", help="PNG, JPEG, TIFF and PGM, not DICOM")
    parser.add_argument("--keep", type=Path, help="a folder for files that crash or hang")
    outcomes, slowest = fuzz(**vars(parser.parse_args()))
    for outcome, count in outcomes.most_common():
        print(f"{count:7} {outcome}")
    print(f"The slowest file took {slowest:.2f} s.")
    sys.exit(any(outcomes[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
