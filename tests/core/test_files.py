import os
from pathlib import Path

import pytest

from mammoqc.cpus import cgroup_quotas, usable_cpus
from mammoqc.errors import MammoqcError
from mammoqc.files import find_files


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def names(root, *paths):
    return [str(path.relative_to(root)) for path in find_files(paths or [root])]


def test_folders_are_walked_in_order_whatever_the_extension(tmp_path):
    make(tmp_path, "b/2.dcm", "b/1", "c.png", "a/deep/1.2.840.5")
    assert names(tmp_path) == ["a/deep/1.2.840.5", "b/1", "b/2.dcm", "c.png"]


def test_litter_is_passed_over_unless_it_is_named(tmp_path):
    make(tmp_path, "a", "._a", ".DS_Store", "Thumbs.db", ".git/x", "__MACOSX/a")
    assert names(tmp_path) == ["a"]
    assert names(tmp_path, tmp_path / "._a", tmp_path / ".git") == ["._a", ".git/x"]


def test_links_are_followed_and_each_file_comes_once(tmp_path):
    make(tmp_path, "archive/a", "elsewhere/b")
    archive = tmp_path / "archive"
    for name, target in {"loop": archive, "more": tmp_path / "elsewhere", "same": "a"}.items():
        (archive / name).symlink_to(target)
    assert names(tmp_path, archive, archive / "a", archive) == ["archive/a", "archive/more/b"]


def test_a_dangling_link_is_not_lost(tmp_path):
    (tmp_path / "a").symlink_to("gone")
    assert names(tmp_path) == ["a"]


def test_a_missing_path_is_an_error_before_any_file(tmp_path):
    with pytest.raises(MammoqcError, match="missing: No such file"):
        find_files([tmp_path, tmp_path / "missing"])


def test_an_unreadable_folder_is_an_error(tmp_path, monkeypatch):
    def refuse(_):  # a file mode would not stop root
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "iterdir", refuse)
    with pytest.raises(MammoqcError, match="Permission denied"):
        names(tmp_path)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({"cpu.max": "max 100000"}, []),
        ({"cpu.max": "50000 100000"}, [1]),
        ({"a/b/cpu.max": "800000 100000", "a/cpu.max": "250000 100000"}, [8, 3]),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, [2]),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_cpu_quotas(tmp_path, files, expected):
    for name, content in (files | {"membership": "0::/a/b\n"}).items():
        make(tmp_path, name)
        (tmp_path / name).write_text(content)
    assert list(cgroup_quotas(tmp_path, tmp_path / "membership")) == expected


def test_usable_cpus_follow_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert usable_cpus() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_our_own_pictures_do_not_join_the_archive(tmp_path):
    names = ["a.dcm", "a.dcm.1.overlay.png", "report/PATIENT-DATA.txt", "report/pictures/1.jpg"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_files([tmp_path])) == [tmp_path / "a.dcm"]
