import gzip
import io
import os
import subprocess
import sys
import tarfile
import uuid
import zipfile

import boto3
import pytest

from mammoqc import MammoqcError
from mammoqc.reading import limits
from mammoqc_training.audit import archives


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(members, mode="w"):
    """A member given as text is a link."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def lay(tmp_path):
    """Write files into the folder `in`."""

    def lay(files):
        for name, content in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_bytes(content)
        return tmp_path / "in"

    return lay


def reasons(table):
    return table["reason_code"].fillna("scored").to_dict()


def test_a_packed_file_gets_the_result_of_the_plain_one(audit, lay, content, model):
    folder = lay(
        {
            "a.dcm": content,
            "a.dcm.gz": gzip.compress(content),
            "b.ZIP": zipped({"x/": b"", "x\\a": content, "__MACOSX/x/._a": b"litter"}),
            "c.tar": tarred({"./a.gz": gzip.compress(content)}),
            "d.tgz": tarred({"a": content}, "w:gz"),
            "e.tar.bz2": tarred({"a": content}, "w:bz2"),
            ".DS_Store": b"litter",
        }
    )
    table, result = audit(folder), model.score(content)
    names = ["a.dcm", "a.dcm.gz", "b.ZIP::x/a", "c.tar::a.gz", "d.tgz::a", "e.tar.bz2::a"]
    assert list(table.index) == [f"in/{name}" for name in names]
    assert set(table["score"]) == {result.score}
    assert set(table["pnl_mm"]) == {result.measurements["pnl_mm"]}
    assert set(table["pixel_digest"]) == {result.pixel_digest}
    assert list(table["extra_copy"]) == [False, *[True] * 5]


def test_nothing_is_unpacked_and_no_link_in_an_archive_is_followed(audit, lay, content, tmp_path):
    members = {"../above": content, f"{tmp_path}/absolute": content}
    (tmp_path / "outside").write_bytes(content)
    link = {"link": str(tmp_path / "outside")}
    table = audit(lay({"a.zip": zipped(members), "b.tar": tarred(members | link)}))
    assert list(table["status"]).count("scored") == 4
    assert "link" in table.loc["in/b.tar::link", "reason"]
    assert not [path for path in tmp_path.rglob("*") if path.name in ("above", "absolute")]


def test_each_damaged_archive_says_why_and_keeps_its_whole_members(audit, lay, content):
    whole, stored = tarred({"a": content, "b": content}), zipped({"a": content}, zipfile.ZIP_STORED)
    files = {
        "cut.tar": whole[: len(content) + 5000],
        "cut.zip": zipped({"a": content})[:-50],
        "cut.gz": gzip.compress(content)[:-50],
        "changed.zip": stored[:9000] + b"changed" + stored[9007:],
        "empty.zip": zipped({}),
        "nested.zip": zipped({"inner.zip": zipped({})}),
        "other.zip": zipped({"a": b"x"}, zipfile.ZIP_BZIP2),
    }
    assert reasons(audit(lay(files))) == {
        "in/cut.tar": "truncated",
        "in/cut.tar::a": "scored",
        "in/cut.tar::b": "truncated",
        "in/cut.zip": "truncated",
        "in/cut.gz": "truncated",
        "in/changed.zip::a": "truncated",
        "in/empty.zip": "empty_file",
        "in/nested.zip::inner.zip": "not_an_image",
        "in/other.zip::a": "unsupported_encoding",
    }


def test_an_archive_past_a_limit_is_refused_from_its_index(audit, lay, monkeypatch):
    monkeypatch.setattr(archives, "MOST_MEMBERS", 3)
    monkeypatch.setattr(archives, "FREE_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "FILE_BYTES", 1 << 16)
    claim = tarfile.TarInfo("a")
    claim.size = 1 << 40  # and no data follows, so unpacking would end in `truncated`
    files = {
        "claim.tar.gz": gzip.compress(claim.tobuf()),
        "many.zip": zipped(dict.fromkeys("abcd", b"x")),
        "zeros.zip": zipped({"a": bytes(4 << 20)}),
        "zeros.gz": gzip.compress(bytes(1 << 17)),
    }
    table = audit(lay(files | {"large.zip": zipped({"a": bytes(1 << 17)})}))
    names = [*files, "large.zip::a"]
    assert reasons(table) == {f"in/{name}": "too_large" for name in names}


def test_a_list_gives_each_path_a_row(audit, lay, content, tmp_path):
    lines = f'\ufeffa\r\n\r\n"{tmp_path}/in/a"\r\ngone\r\nz.zip::b\r\nz.zip::gone\r\npipe\r\n'
    archive = zipped({"b": content, "unlisted": content})
    folder = lay({"a": content, "z.zip": archive, "files.txt": lines.encode()})
    os.mkfifo(folder / "pipe")
    assert reasons(audit(folder / "files.txt", tmp_path / "typo")) == {
        "in/a": "scored",
        "in/z.zip::b": "scored",
        **dict.fromkeys(["in/gone", "in/pipe", "in/z.zip::gone", "typo"], "unreadable_file"),
    }


def test_a_list_on_stdin(bundle, out, tmp_path):
    arguments = [sys.executable, "-m", "mammoqc_cli", "audit", "-", "--out", out, "--keep", "true"]
    subprocess.run([*arguments, "--model", bundle], input=b"b\n./a\n", cwd=tmp_path, check=True)
    assert (out / "keep.txt").read_text() == f"{tmp_path}/a\n{tmp_path}/b\n"


def test_a_csv_file_names_paths_patients_and_splits(audit, lay, content):
    text = b"Image File;Subject;fold\nx\\a;7;train\nb;8;test\ngone;NA;\n"
    folder = lay({"x/a": content, "b": content, "table.csv": text})
    columns = ["--path-column=Image File", "--patient-column=subject", "--split-column=fold"]
    table = audit(folder / "table.csv", *columns)
    assert list(table["listed_as"]) == ["b", "gone", "x\\a"]
    assert list(table["split"].fillna("")) == ["test", "", "train"]
    for finding in ("copy_across_patients", "copy_across_splits", "patient_across_splits"):
        assert list(table[finding]) == [True, False, True], finding


@pytest.mark.parametrize(
    ("name", "text", "option", "cause"),
    [
        ("a.csv", b"file\na\n", [], "names a column path"),
        ("a.csv", b"path\na\n", ["--split-column=fold"], "no column fold"),
        ("a.csv", b"path,s\na,1\na,2\n", ["--split-column=s"], "line 3: its file is listed in two"),
        ("a.txt", "a\n".encode("utf-16"), [], "UTF-8"),
        ("a.txt", b"\n", [], "no files"),
        ("a.dcm", b"x", ["--split-column=s"], "no SOURCE is a CSV"),
        ("a.dcm", b"x", ["--split-pattern=("], "no regular expression"),
        ("a.dcm", b"x", ["--shard=3/2"], "K/N"),
        ("a.dcm", b"x", ["--keep=score <"], "--keep is not valid"),
        ("a.dcm", b"x", ["--keep=scor < 2"], "--keep is not valid.*scor"),
    ],
)
def test_a_mistake_is_named(audit, lay, name, text, option, cause):
    with pytest.raises(MammoqcError, match=cause):
        audit(lay({name: text}) / name, *option)


def test_links_get_rows_and_neither_a_loop_nor_the_output_is_entered(command, lay, content):
    folder = lay({"train/a": content})
    (folder / "test").symlink_to("train")
    (folder / "train/loop").symlink_to("..")
    for _ in range(2):
        command("audit", folder, "--out", folder / "out", "--keep", "true")
    assert (folder / "out/keep.txt").read_text().split() == [
        f"{folder}/{split}/a" for split in ("test", "train")
    ]


def test_s3_prefixes_lists_and_archives(audit, s3, content, lay, monkeypatch, capsys):
    variables = {"AWS_ENDPOINT_URL": s3.endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in (s3.credentials | variables | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    prefix = uuid.uuid4().hex
    url = f"s3://{s3.bucket}/{prefix}"

    # It waits for each write. One that was abandoned could land later, over a newer one.
    client = boto3.client("s3", endpoint_url=s3.endpoint)

    def put(name, body):
        client.put_object(Bucket=s3.bucket, Key=f"{prefix}/{name}", Body=body)

    put("in/a b+c.dcm", content)
    put("in/z.zip", zipped({"a": content}))
    put("in/t.tgz", tarred({"a": content}, "w:gz"))
    put("in-another/a", content)
    put("listed.gz", gzip.compress(content))
    listed = lay({"l.txt": f"{url}/listed.gz\n{url}/gone".encode()}) / "l.txt"
    scored = ["in/a b+c.dcm", "in/z.zip::a", "in/t.tgz::a", "listed.gz"]
    expected = {f"{url}/{name}": "scored" for name in scored} | {f"{url}/gone": "unreadable_file"}
    assert reasons(audit(f"{url}/in", listed)) == expected

    put("in/a b+c.dcm", content[:-999])
    assert reasons(audit(f"{url}/in", listed))[f"{url}/in/a b+c.dcm"] == "truncated"
    assert "3 done before, 1 unreadable, 1 to do" in capsys.readouterr().err
    with pytest.raises(MammoqcError, match="NoSuchBucket"):
        audit("s3://no-such-bucket/in")
