"""Judging a tool's groups and flags. A planted copy has the name of its original."""

from pathlib import Path

import pandas as pd
import pydicom

LEAST_EQUAL = 0.99  # of their pixels, in two originals that are copies themselves


def displayed(path):
    ds = pydicom.dcmread(path)
    return ~ds.pixel_array if ds.PhotometricInterpretation == "MONOCHROME1" else ds.pixel_array


def print_found(groups, archive, planted):
    groups = [list(map(_name, group)) for group in groups]
    found = {name for group in groups for name in group if group.count(name) > 1}
    for kind in sorted(planted.iterdir()):
        names = {path.stem for path in kind.iterdir()}
        print(f"{kind.name}: {len(names & found)} of {len(names)}")
    originals = {path.stem: path for path in archive.iterdir()}
    mixed = [sorted(set(group)) for group in groups if len(set(group)) > 1]
    false = [group for group in mixed if not are_copies([originals[name] for name in group])]
    print(f"Found {len(found)} of {len(list(planted.glob('*/*')))} planted copies.")
    print(f"True groups among the originals: {len(mixed) - len(false)}.")
    print(f"False groups: {len(false)}, with {sum(map(len, false))} originals.")


def print_flags(flags, labels):
    """How many images of each label have each flag. `flags` has a row for each original's path."""
    label = pd.read_csv(labels, index_col="path")["label"].rename(_name)
    print(flags.rename(index=_name).assign(images=1).groupby(label).sum().T)


def _name(path):
    return Path(path).stem


def are_copies(paths):
    first, *others = map(displayed, paths)
    return all(one.shape == first.shape and (one == first).mean() >= LEAST_EQUAL for one in others)
