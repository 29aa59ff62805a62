"""cleanvision, with its defaults, on the images that `benchmarks.audit.planted` audited.

    pip install cleanvision pydicom
    python -m benchmarks.audit.beside_cleanvision ARCHIVE LABELS FOLDER

It reads no DICOM, so it gets each file of ARCHIVE as a PNG, with the same pixels.
"""

import sys
from pathlib import Path

from cleanvision import Imagelab
from PIL import Image

from .tallies import displayed, print_flags, print_found

COPIES = ("exact_duplicates", "near_duplicates")
OF_EVERY_MAMMOGRAM = "grayscale"


def main(archive, labels, folder):
    (folder / "png").mkdir(exist_ok=True)
    for path in archive.iterdir():
        Image.fromarray(displayed(path)).save(folder / f"png/{path.stem}.png", compress_level=1)
    originals = sorted(map(str, folder.glob("png/*")))
    lab = Imagelab(filepaths=originals + sorted(map(str, folder.glob("planted/*/*"))))
    lab.find_issues(n_jobs=1, verbose=False)
    groups = {frozenset(group) for kind in COPIES for group in lab.info[kind]["sets"]}
    print_found(groups, archive, folder / "planted")

    kinds = [k for k in lab.list_default_issue_types() if k not in (*COPIES, OF_EVERY_MAMMOGRAM)]
    flags = lab.issues.loc[originals, [f"is_{kind}_issue" for kind in kinds]]
    print_flags(flags.assign(any_of_these=flags.any(axis=1)), labels)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
