import os
import shutil
import signal
import sqlite3
import subprocess
import sys

import pandas as pd
import pytest
import yaml

from mammoqc import MammoqcError
from mammoqc_training.audit.folder import open_journal
from mammoqc_training.audit.shard import Shard
from testkit.bundles import write_archive
from testkit.manual import example

# The command, in an install without the `train` extra, killed before it stores a fourth result.
KILLED = """
import itertools, os, signal, sys

class NotInstalled:
    def find_spec(name, *_):
        if name in ("torch", "sklearn", "scipy", "onnx", "pandas"):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, NotInstalled)
from mammoqc_cli.main import run
from mammoqc_training.audit.journal import Journal

add, count = Journal.add, itertools.count(1)

def add_or_die(journal, *result):
    add(journal, *result)
    if next(count) == 4:
        os.kill(os.getpid(), signal.SIGKILL)
    journal.commit()

Journal.add = add_or_die
run()
"""


def outputs(folder):
    names = ["results.csv", "embeddings.npy", "keep.txt", "index.html"]
    table = pd.read_parquet(folder / "results.parquet").to_json()
    return {name: (folder / name).read_bytes() for name in names} | {"results.parquet": table}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Four files and a zip of five, of which four are their copies."""
    folder = write_archive(tmp_path_factory.mktemp("source"), patients=1)
    (folder / "notes").write_text("no image")
    shutil.move(shutil.make_archive(f"{folder}-packed", "zip", folder), folder / "packed.zip")
    return folder


@pytest.fixture(scope="module")
def unbroken(command, source, tmp_path_factory):
    command("audit", source, "--out", folder := tmp_path_factory.mktemp("unbroken"))
    return outputs(folder)


def test_a_run_that_is_killed_three_times_ends_as_an_unbroken_one(source, unbroken, bundle, out):
    arguments = [sys.executable, "-c", KILLED, "audit", source, "--out", out, "--model", bundle]
    for done, status in [(0, -signal.SIGKILL), (3, -signal.SIGKILL), (6, -signal.SIGKILL), (9, 0)]:
        assert not (out / "results.csv").exists()
        run = subprocess.run(arguments, capture_output=True, text=True)
        assert run.returncode == status, run.stderr
        assert f"10 files: {done} done before" in run.stderr
    assert outputs(out) == unbroken


def test_merged_shards_equal_an_unbroken_run(command, source, unbroken, tmp_path):
    folders = [tmp_path / name for name in "aab"]
    for number in (1, 2):
        command("audit", source, "--out", folders[number - 1], "--shard", f"{number}/3")
    with pytest.raises(MammoqcError, match=r"not finished: 3$"):
        command("audit-merge", folders[0])
    command("audit", source, "--out", folders[2], "--shard", "0/3")
    command("audit-merge", *folders, "--out", tmp_path / "merged")
    assert outputs(tmp_path / "merged") == unbroken


def slurm_commands():
    """What the script runs in each task, with a `mammoqc` that prints its arguments."""
    script = example("reference/audit.md", "#SBATCH --array=1-16")
    for task in range(1, 17):
        variables = {"SLURM_ARRAY_TASK_ID": str(task), "PATH": os.defpath}
        shell = ["bash", "-c", f'mammoqc() {{ echo "$@"; }}\n{script}']
        yield subprocess.check_output(shell, env=variables, text=True).split()


def kubernetes_commands():
    spec = yaml.safe_load(example("reference/audit.md", "kind: Job"))["spec"]
    arguments = spec["template"]["spec"]["containers"][0]["args"]
    for index in range(spec["completions"]):
        yield [word.replace("$(JOB_COMPLETION_INDEX)", str(index)) for word in arguments]


@pytest.mark.parametrize("commands", [slurm_commands, kubernetes_commands])
def test_the_manuals_jobs_do_all_the_work(command, source, unbroken, out, commands):
    places = {"/archive": source, "/results/audit": out}
    for arguments in commands():
        command(*(places.get(word, word) for word in arguments))
    command("audit-merge", out)
    assert outputs(out) == unbroken


def test_a_second_run_does_only_new_and_changed_files(audit, content, tmp_path, out, capsys):
    (folder := tmp_path / "in").mkdir()
    for name in ("same", "changed", "Gone^Name"):
        (folder / name).write_bytes(content)
    audit(folder)
    (folder / "changed").write_bytes(b"")
    (folder / "Gone^Name").rename(folder / "new")
    table = audit(folder)
    assert "3 files: 1 done before, 0 unreadable, 2 to do" in capsys.readouterr().err
    assert table["status"].to_dict() == {
        "in/changed": "failed",
        "in/new": "scored",
        "in/same": "scored",
    }

    journal = out / "journals/1-of-1.sqlite"
    assert b"Gone^Name" in journal.read_bytes()
    audit(folder, "--prune")
    assert b"Gone^Name" not in journal.read_bytes()


def test_an_image_that_breaks_the_model_fails_alone_and_is_tried_again(
    audit, model, content, tmp_path, monkeypatch
):
    (tmp_path / "a").write_bytes(content)
    with monkeypatch.context() as patch:
        patch.setattr(model, "assess", lambda _: 1 / 0)
        assert list(audit(tmp_path / "a")["reason_code"]) == ["model_error"]
    assert list(audit(tmp_path / "a")["status"]) == ["scored"]


def test_a_full_disk_is_named_and_the_next_run_goes_on(command, source, unbroken, out, monkeypatch):
    def connect_to_small_disk(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 15")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_to_small_disk)
        with pytest.raises(MammoqcError, match="disk is full"):
            command("audit", source, "--out", out)
    command("audit", source, "--out", out)
    assert outputs(out) == unbroken


def test_a_folder_is_not_shared_by_different_audits(command, model, source, out, monkeypatch):
    def refused(cause, *arguments):
        with pytest.raises(MammoqcError, match=cause):
            command(*arguments)

    notes = source / "notes"
    refused("is no audit", "audit", notes, "--out", source)
    refused("is not there", "audit-merge", out)
    with open_journal(out, Shard(1, 2)):
        refused("still working", "audit", notes, "--out", out, "--shard=1/2")
    command("audit", notes, "--out", out, "--shard=1/2")
    refused("--shard K/2", "audit", notes, "--out", out)
    command("audit", out / "other", "--out", out, "--shard=2/2")
    refused("different sources", "audit-merge", out)
    monkeypatch.setattr(model, "id", "another")
    refused("this run has another", "audit", notes, "--out", out, "--shard=1/2")
