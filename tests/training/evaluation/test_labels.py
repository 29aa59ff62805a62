from pathlib import Path

import pytest

from mammoqc.errors import MammoqcError
from mammoqc.mammogram import Header
from mammoqc_training.labels import read_labels

FILES = [
    (Path("/data/a/1.dcm"), Header("1.2.1")),
    (Path("/data/b/1.dcm"), Header("1.2.2")),
    (Path("/data/é.png"), Header()),
]
CLEAN = (
    "path,sop_instance_uid,label,category,cancer,note\n"
    "a/1.dcm,1.2.1,outlier,loop_recorder,0,Zürich\n"
    ",1.2.2,inlier,,1,\n"
)


def matched(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    matches = read_labels(tmp_path / "labels.csv").match(FILES)
    rows = {path.as_posix(): (r.label, r.category, r.cancer) for path, r in matches.rows.items()}
    return rows, [row.line for row in matches.unmatched]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").encode("cp1252"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Review of March, second reader\n\n" + CLEAN,
        CLEAN.replace("sop_instance_uid,label", '"SOP Instance UID", Label '),
        CLEAN.replace("outlier,loop_recorder,0", "Outlier ,Loop Recorder,FALSE"),
        CLEAN.replace("inlier,,1", "inlier,NA,1.0"),
        CLEAN.replace("a/1.dcm,1.2.1", ".\\a\\1.dcm,"),
        CLEAN.replace("a/1.dcm", "D:\\elsewhere\\x.dcm").replace(",1.2.2", ",'1.2.2"),
        CLEAN + "/data/a/1.dcm,,outlier,loop recorder\n,1.2.2,\n",
    ],
)
def test_every_way_to_save_it_gives_the_same(tmp_path, content):
    rows, unmatched = matched(tmp_path, content)
    assert rows == {
        "/data/a/1.dcm": ("outlier", "loop_recorder", False),
        "/data/b/1.dcm": ("inlier", None, True),
    }
    assert not unmatched


def test_rows_without_an_image_are_reported_by_line(tmp_path):
    content = (
        "Title\npath,label\n\ne\N{COMBINING ACUTE ACCENT}.png,uncertain\nc/1.dcm,inlier\n,inlier\n"
    )
    assert matched(tmp_path, content) == ({"/data/é.png": ("uncertain", None, None)}, [5, 6])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs a header"),
        ("file,label\n1.dcm,inlier\n", "sop_instance_uid or path"),
        ("path,label\n", "no rows"),
        (CLEAN.encode("utf-16"), "Save it as CSV UTF-8"),
        (b"PK\x03\x04\x14\x00\x00", "is a workbook"),
        ("path,label,Label\na/1.dcm,inlier,outlier\n", "two columns named label"),
        ("path,label\na/1.dcm,1\n", "line 2: label must be outlier, inlier or uncertain"),
        ("path,label,cancer\na/1.dcm,inlier,maybe\n", "line 2: cancer must be"),
        ("path,label\nwith,comma.dcm,inlier\n", "line 2: it has more cells"),
        ('path,label\n"a/1.dcm,inlier\nb/1.dcm,inlier\n', "line 3: unexpected end"),
        ("path,label\n1.dcm,inlier\n", "line 2: its path fits 2 files"),
        ("path,sop_instance_uid,label\na/1.dcm,1.2.2,inlier\n", "name two images"),
        (CLEAN + ",1.2.1,inlier\n", "lines 2 and 4 disagree"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(MammoqcError, match=message):
        matched(tmp_path, content)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(MammoqcError, match="larger than 200 MiB"):
        read_labels(tmp_path / "huge.csv")


def test_the_services_file_tells_namesakes_apart_and_says_why_each_was_reviewed(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "sop_instance_uid,label,category,picked_by,study_instance_uid,note\n"
        '1.1,outlier,paddle,flag,2.1,"two\nlines"\n'
        "1.1,inlier,,flag,2.2,\n"
        "1.2,inlier,,random,2.3,'=1+1\n"
        ",inlier,,search,,\n"
    )
    files = [
        (Path("a"), Header("1.1", study_instance_uid="2.1")),
        (Path("moved"), Header("1.2", study_instance_uid="2.9")),
        (Path("export"), Header()),
    ]
    matches = read_labels(tmp_path / "labels.csv").match(files)
    found = {path.name: (row.label, row.flagged) for path, row in matches.rows.items()}
    assert found == {"a": ("outlier", True), "moved": ("inlier", False)}
    assert [row.line for row in matches.unmatched] == [4, 6]
