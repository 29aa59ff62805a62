from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mammoqc.reading import read
from mammoqc_training.audit import copies
from testkit.copies import KINDS, write_copy
from testkit.images import phantom, write


def groups(sketches, same_digest=None):
    index = copies.Index()
    for row, sketch in enumerate(sketches):
        index.add(row, sketch)
    return index.first_of_group(np.array(same_digest or range(len(sketches)))).tolist()


def changed(sketch, share, rng):
    changes = np.packbits(rng.random(8 * len(sketch)) < share)
    return (np.frombuffer(sketch, np.uint8) ^ changes).tobytes()


def test_every_kind_of_copy_joins_its_original_and_nothing_else(tmp_path):
    pictures = [phantom(seed, ["CC", "MLO"][seed % 2]) for seed in range(2 * len(KINDS))]
    paths = [write(tmp_path / f"{i}.dcm", pixels) for i, pixels in enumerate(pictures)]
    paths += [write_copy(tmp_path, i, pictures[i], kind) for i, kind in enumerate(KINDS)]
    found = groups([copies.sketch(read(path)) for path in paths])
    assert found == [*range(len(pictures)), *range(len(KINDS))]


def test_a_copy_is_found_though_the_reader_turns_it_wrongly(tmp_path):
    right = read(write(tmp_path / "a.dcm", phantom(1)))
    pose = replace(right.pose, transposed=True)
    wrong = replace(right, pose=pose, pixels=pose.apply(right.pose.undo(right.pixels)))
    assert groups([copies.sketch(right), copies.sketch(wrong)]) == [0, 0]


def test_pictures_without_texture_are_no_copies_of_each_other(tmp_path):
    mammogram = read(write(tmp_path / "a.dcm", phantom(1)))
    flat = [replace(mammogram, pixels=mammogram.pixels * 0 + grey) for grey in (0, 90)]
    assert groups([copies.sketch(one) for one in flat]) == [0, 1]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=12), st.integers(0, 99))
def test_each_row_points_to_the_first_of_its_picture(pictures, seed):
    rng = np.random.default_rng(seed)
    originals = [rng.bytes(copies.SKETCH_BYTES) for _ in range(6)]
    sketches = [changed(originals[picture], 0.04, rng) for picture in pictures]
    assert groups(sketches) == [pictures.index(picture) for picture in pictures]


def test_an_exact_copy_of_a_near_copy_is_in_the_group():
    sketch = np.random.default_rng(0).bytes(copies.SKETCH_BYTES)
    assert groups([b"", sketch, sketch, b""], same_digest=[0, 1, 0, 3]) == [0, 0, 0, 3]


def test_a_thousand_copies_of_one_picture_are_not_compared_in_all_pairs(monkeypatch):
    rng, compared, distance = np.random.default_rng(0), [], copies.distance
    original = rng.bytes(copies.SKETCH_BYTES)
    sketches = [changed(original, 0.03, rng) for _ in range(1000)]
    sketches += [rng.bytes(copies.SKETCH_BYTES) for _ in range(4000)]
    monkeypatch.setattr(copies, "distance", lambda a, b: compared.append(len(a)) or distance(a, b))
    assert groups(sketches) == [0] * 1000 + list(range(1000, 5000))
    assert sum(compared) < len(sketches)
