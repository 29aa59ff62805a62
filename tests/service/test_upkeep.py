"""Files that must go: on a full disk, without a row, and left by a killed process."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from mammoqc_service import maintenance
from mammoqc_service.errors import Unavailable
from mammoqc_service.pipeline import erasures, orphans, upkeep
from mammoqc_service.settings import MB, Settings
from mammoqc_service.store import schema, spool_users
from mammoqc_service.store.audit import Actor
from testkit.bench import FAILED, Bench

OTHER = "0123456789ab"  # another database's name


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    monkeypatch.setattr(orphans, "_GRACE_SECONDS", 0)


def plant(bench, key, days_old=0):
    (path := bench.storage.spool.incoming.parent / key).write_text("Patient^Name")
    os.utime(path, (0, time.time() - days_old * 86400))
    return path


def erase_first(bench):
    with bench.database.write() as tx:
        erasures.begin(tx, [1], Actor("token:admin"))
    assert erasures.finish(bench.storage, 5)


@contextmanager
def refusing(*_):
    raise Unavailable("database", "the database is unavailable (SQLITE_FULL)")
    yield


def test_scored_files_are_freed_while_the_full_disk_stops_all_writing(open_intake, monkeypatch):
    bench = Bench(open_intake())
    for _ in range(8):
        bench.add()
    bench.add(FAILED)
    bench.submit(bench.image())

    def free_bytes(_):  # another program has taken the rest, and five files must go
        return max(6 - len(bench.spooled()), 0) * 2 * MB

    write = bench.database.write
    monkeypatch.setattr(upkeep, "_EARLY_FILES", 2)
    monkeypatch.setattr(upkeep, "free_bytes", free_bytes)
    monkeypatch.setattr(bench.database, "write", lambda: write() if free_bytes(0) else refusing())
    upkeep.make_room(bench.storage)
    kept = [row for row in bench.rows(schema.images) if row.spool_key]
    assert [row.status for row in kept] == ["failed", "queued"]
    assert {row.spool_key for row in kept} == dict(bench.spooled()).keys()


def test_a_file_whose_row_could_not_be_written_is_deleted_at_once(open_intake, monkeypatch):
    bench = Bench(open_intake())
    monkeypatch.setattr(bench.database, "write_concurrently", refusing)
    with pytest.raises(Unavailable):
        bench.submit(bench.image())
    assert bench.spooled() == []


def test_a_file_stays_if_its_row_was_written_though_the_commit_raised(open_intake, monkeypatch):
    bench = Bench(open_intake())
    write = bench.database.write_concurrently

    @contextmanager
    def losing_the_answer(*keys):
        with write(*keys) as tx:
            yield tx
        raise Unavailable("database", "the connection broke")

    monkeypatch.setattr(bench.database, "write_concurrently", losing_the_answer)
    with pytest.raises(Unavailable):
        bench.submit(bench.image())
    assert [row.spool_key for row in bench.rows(schema.images)] == [*dict(bench.spooled())]


def test_an_erasure_takes_the_files_that_a_crash_left_without_rows(open_intake):
    bench = Bench(open_intake())
    bench.add(), bench.add()
    left, unrelated = plant(bench, bench.storage.new_key()), plant(bench, "notes.txt", 100)
    erase_first(bench)
    assert (left.exists(), unrelated.exists(), len(bench.spooled())) == (False, True, 1)


def test_an_image_whose_file_is_swept_before_its_row_is_refused(open_intake, monkeypatch):
    bench = Bench(open_intake())
    put = bench.storage.spool.put

    def put_and_sweep(key, path):
        put(key, path)
        orphans.sweep(bench.storage, erasing=True)

    with monkeypatch.context() as patch:
        patch.setattr(bench.storage.spool, "put", put_and_sweep)
        with pytest.raises(Unavailable, match="waited too long"):
            bench.submit(bench.image())
    assert bench.rows(schema.images) == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_files_of_a_deleted_database_go_after_a_day_or_with_an_erasure(open_intake):
    bench = Bench(open_intake())
    bench.add()
    old, recent = plant(bench, f"{OTHER}-{'0' * 32}", 1.1), plant(bench, f"{'f' * 12}-{'0' * 32}")
    orphans.sweep(bench.storage)
    assert (old.exists(), recent.exists()) == (False, True)
    erase_first(bench)
    assert not recent.exists()


def test_another_installation_keeps_its_files_in_a_shared_spool_while_it_is_in_use(
    open_intake, tmp_path
):
    bench = Bench(open_intake(spool=str(tmp_path / "shared")))
    bench.add()
    old, latest = plant(bench, f"{OTHER}-{'0' * 32}", 100), plant(bench, f"{OTHER}-{'1' * 32}", 6)
    erase_first(bench)
    assert (old.exists(), latest.exists()) == (True, True)
    plant(bench, latest.name, 8)
    orphans.sweep(bench.storage)
    assert (old.exists(), latest.exists()) == (False, False)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_installation_that_runs_keeps_its_files_however_long_ago_they_came(
    open_intake, tmp_path
):
    shared = {"spool": str(tmp_path / "shared")}
    busy = Bench(open_intake(**shared))
    idle = Bench(open_intake(**shared, database_url=f"sqlite:///{tmp_path}/idle.db"))
    idle.submit(idle.image())
    [(key, _)] = idle.spooled()
    waiting, _ = plant(idle, key, 30), plant(idle, f"{idle.storage.name}.marker", 30)
    orphans.sweep(idle.storage)
    orphans.sweep(busy.storage)
    assert waiting.exists()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("the_copy_takes_over", ["when told", "after a week"])
def test_a_copy_of_the_database_leaves_the_live_files_alone(
    open_intake, tmp_path, the_copy_takes_over
):
    shared, url = {"spool": str(tmp_path / "shared")}, f"sqlite:///{tmp_path}/trial.db"
    live = Bench(open_intake(**shared))
    spool_users.sign(live.storage)
    maintenance.back_up(live.storage.settings, tmp_path / "backup.db")
    live.submit(live.image())
    [(key, _)] = live.spooled()
    settings = Settings(data_dir=tmp_path / "trial", database_url=url, **shared)
    maintenance.restore(settings, tmp_path / "backup.db", replace=False)
    trial = Bench(open_intake(**shared, database_url=url))
    orphans.sweep(trial.storage)  # before the live one has signed again
    assert len(live.spooled()) == 1

    waiting = plant(live, key, 1)
    for _ in range(40):
        spool_users.sign(live.storage)
    assert spool_users.last_use_by_a_copy(live.storage) is None
    orphans.sweep(trial.storage, erasing=True)
    assert waiting.exists()

    if the_copy_takes_over == "when told":
        maintenance.adopt_spool(settings)
    else:
        [signature] = waiting.parent.glob("*.user.*")
        plant(live, signature.name, 8)
    orphans.sweep(trial.storage)
    assert not waiting.exists()


def test_a_backup_that_replaces_its_database_is_no_second_user_of_the_spool(open_intake, tmp_path):
    storage = open_intake(spool=str(tmp_path / "shared")).storage
    maintenance.back_up(storage.settings, tmp_path / "backup.db")
    spool_users.sign(storage)
    storage.database.close()
    maintenance.restore(storage.settings, tmp_path / "backup.db", replace=True)
    assert spool_users.last_use_by_a_copy(storage) is None


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_markers_go_once_retention_has_made_them_needless(open_intake):
    bench = Bench(open_intake(keep_results_days=400))
    own, in_use = bench.storage.name, "f" * 12
    stay = [f"{own}.marker", f"{own}.erasures.marker", f"{in_use}.erased.1.marker"]
    stay = [plant(bench, key, 401) for key in stay]
    stay += [plant(bench, key, 399) for key in (f"{own}.erased.1.marker", f"{in_use}.marker")]
    for key in (f"{own}.erased.2.marker", f"{OTHER}.marker", f"{OTHER}.erased.1.marker"):
        plant(bench, key, 401)
    orphans.sweep(bench.storage)
    assert set(stay[0].parent.glob("*.marker")) == set(stay)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_erasure_takes_the_copy_that_a_killed_backup_left(open_intake):
    bench = Bench(open_intake())
    bench.add()
    folder = bench.storage.settings.data_dir
    (users_own := folder / "backup-2026").mkdir()
    command = [sys.executable, "-m", "mammoqc_cli", "backup", "-", "--data-dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as backup:
        assert backup.stdout.read(6) == b"SQLite"  # and it waits, with the pipe full
        bench.storage.delete_unfinished_copies()
        backup.kill()
    [left] = folder.glob("*/backup.db")
    erase_first(bench)
    assert (left.parent.exists(), users_own.exists()) == (False, True)


def test_a_partial_file_goes_once_it_was_seen_not_to_change(open_intake, monkeypatch):
    storage, files = open_intake().storage, upkeep.PartialFiles()
    left, arriving = storage.spool.incoming / "left", storage.spool.incoming / "arriving"
    for path in (left, arriving):
        path.touch()
        os.utime(path, (0, 0))  # as after a jump of the clock
    files.sweep(storage)
    assert (left.exists(), arriving.exists()) == (True, True)
    arriving.touch()
    later = time.monotonic() + 3600
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: later)
        files.sweep(storage)
    assert (left.exists(), arriving.exists()) == (False, True)
