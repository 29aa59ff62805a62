"""Backups, and restores that bring back nothing that was erased."""

import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
import sqlalchemy as sa
from fastapi import HTTPException

from mammoqc.errors import MammoqcError
from mammoqc_service import maintenance
from mammoqc_service.delivery import administration
from mammoqc_service.pipeline import erasures, upkeep
from mammoqc_service.pipeline.readiness import advisory_checks
from mammoqc_service.rest import deliveries
from mammoqc_service.settings import Settings
from mammoqc_service.store import clock, images, migrations, schema
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Database
from testkit.bench import FAILED, FAULTY, on_both_databases
from testkit.senders import image, to_bytes

ERASED, KEPT = "2.25.1", "2.25.2"


def erase(bench, study):
    with bench.database.write() as tx:
        erasures.begin(tx, images.numbers_of_study(tx, study), Actor("token:admin"))
    assert erasures.finish(bench.storage, 5)


def delivered_studies(bench, archive):
    with bench.database.write() as tx:
        administration.retry_all(tx, None)
    bench.deliver()
    return {ds.StudyInstanceUID for ds in archive.received()}


def lose_database(bench):
    with bench.database.write() as tx:
        if not bench.database.file:
            tx.connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    bench.database.close()
    for file in bench.storage.settings.data_dir.glob("mammoqc.db*"):
        file.unlink()


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup.db"


@pytest.fixture
def bench(open_bench, archive, backup):
    """Both studies waited for the PACS at the backup, and one was erased after it."""
    bench = open_bench(pacs=archive.address)
    erasures.reconcile(bench.storage)
    bench.add(StudyInstanceUID=ERASED, PatientName="Erased^Eva")
    bench.add(StudyInstanceUID=KEPT)
    bench.close()
    maintenance.back_up(bench.storage.settings, backup)
    erase(bench, ERASED)
    return bench


@on_both_databases
@pytest.mark.parametrize("lost", ["nothing", "database", "spool"])
def test_a_restore_repeats_the_erasures_before_anything_is_delivered(
    bench, backup, open_bench, archive, lost
):
    settings = bench.storage.settings
    bench.database.close()
    if lost == "database":
        lose_database(bench)
    if lost == "spool":
        shutil.rmtree(settings.data_dir / "spool")
    maintenance.restore(settings, backup, replace=True)

    restored = open_bench(pacs=archive.address)
    assert delivered_studies(restored, archive) == {KEPT}
    [row] = restored.rows(schema.images)
    assert (row.spool_key is None) == (lost == "spool")
    files = [path for path in settings.data_dir.rglob("*") if path.is_file()]
    assert not any(b"Erased^Eva" in path.read_bytes() for path in files)
    assert restored.submit(restored.image()) > row.seq


@on_both_databases
def test_deliveries_are_paused_until_a_person_has_caught_up(
    bench, backup, open_bench, archive, capsys
):
    lose_database(bench)
    shutil.rmtree(bench.storage.settings.data_dir)
    maintenance.restore(bench.storage.settings, backup, replace=True)
    assert "Repeat the erasures" in capsys.readouterr().out
    restored = open_bench(pacs=archive.address)
    upkeep.keep_time(restored.storage, clock.Ticker())
    restored.deliver()
    assert archive.received() == []
    with pytest.raises(MammoqcError, match="paused after a restore"):
        advisory_checks(restored.storage)["deliveries"]()

    erase(restored, ERASED)
    assert delivered_studies(restored, archive) == {KEPT}
    advisory_checks(restored.storage)["deliveries"]()


@pytest.mark.parametrize("merged_before_the_backup", [False, True])
def test_an_erased_image_does_not_come_back_as_the_copy_that_it_was_merged_with(
    open_bench, archive, backup, capsys, merged_before_the_backup
):
    bench = open_bench(ERASED, pacs=archive.address)
    settings, whole = bench.storage.settings, to_bytes(bench.image())
    bench.submit(whole[:-1])
    bench.score(FAILED)
    if not merged_before_the_backup:
        maintenance.back_up(settings, backup)
    bench.submit(whole)
    bench.score(FAULTY)
    if merged_before_the_backup:
        maintenance.back_up(settings, backup)
    erase(bench, ERASED)
    bench.database.close()
    maintenance.restore(settings, backup, replace=True)
    assert delivered_studies(open_bench(pacs=archive.address), archive) == set()
    assert "Restored 0 images, and erased 1 again" in capsys.readouterr().out


def test_a_database_that_was_put_back_by_hand_is_made_safe_at_the_start(
    bench, backup, open_bench, archive
):
    lose_database(bench)
    shutil.copy(backup, bench.database.file)
    restored = open_bench(pacs=archive.address)
    erasures.reconcile(restored.storage)
    assert delivered_studies(restored, archive) == {KEPT}


def test_a_damaged_database_is_replaced(bench, backup, open_bench, archive):
    bench.database.close()
    bench.database.file.write_bytes(b"damaged" * 1000)
    maintenance.restore(bench.storage.settings, backup, replace=False)
    assert delivered_studies(open_bench(pacs=archive.address), archive) == {KEPT}


@on_both_databases
def test_a_restore_that_would_do_harm_changes_nothing(bench, backup, tmp_path, monkeypatch):
    settings, before = bench.storage.settings, bench.rows(schema.audit)
    with monkeypatch.context() as patch:
        patch.setattr("time.sleep", lambda _: None)
        with pytest.raises(MammoqcError, match="Stop every role"):
            maintenance.restore(settings, backup, replace=True)
    bench.database.close()
    with pytest.raises(MammoqcError, match="--replace"):
        maintenance.restore(settings, backup, replace=False)
    for content in (b"", b"text", backup.read_bytes()[:-4096]):
        (cut := tmp_path / "cut.db").write_bytes(content)
        with pytest.raises(MammoqcError, match="not a whole backup"):
            maintenance.restore(settings, cut, replace=True)
    with pytest.raises(MammoqcError, match="exists"):
        maintenance.back_up(settings, backup)
    assert bench.rows(schema.audit) == before


def test_every_row_survives_the_way_to_postgresql_and_back(
    open_bench, archive, hook, postgresql, tmp_path
):
    def contents(bench):
        changed = {"properties", "destinations"}
        tables = schema.metadata.tables.items()
        return {name: bench.rows(table) for name, table in tables if name not in changed}

    first = open_bench(pacs=archive.address, webhooks=hook.url)
    first.add(PatientName="Zoë^Ünal")
    first.close()
    first.submit(first.image())
    source, expected = first, contents(first)
    for number, url in enumerate([postgresql.new_database(), f"sqlite:///{tmp_path}/back.db"]):
        maintenance.back_up(source.storage.settings, file := tmp_path / f"{number}.db")
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        settings = Settings(data_dir=first.storage.settings.data_dir, database_url=url)
        maintenance.restore(settings, file, replace=False)
        source = open_bench(database_url=url)
        assert contents(source) == expected
    source.score(FAULTY)
    assert [row.status for row in source.rows(schema.images)] == ["scored"] * 2


@on_both_databases
def test_a_backup_before_an_upgrade_leaves_the_schema_alone(database_url, tmp_path, backup):
    settings = Settings(data_dir=tmp_path, database_url=database_url)
    with closing(Database(settings)) as database:
        migrations.migrate(database, "0006")
        maintenance.back_up(settings, backup)
        with database.read() as tx:
            assert tx.scalar(sa.text("SELECT * FROM alembic_version")) == "0006"
    with closing(sqlite3.connect(backup)) as copy:
        assert copy.execute("SELECT * FROM alembic_version").fetchall() == [("0006",)]
    maintenance.restore(settings, backup, replace=False)


@pytest.mark.parametrize("task", ["migrate", "adopt_spool", "trust_clock"])
def test_a_command_in_the_wrong_folder_makes_no_database(tmp_path, task):
    with pytest.raises(MammoqcError, match="there is no database at"):
        getattr(maintenance, task)(Settings(data_dir=tmp_path / "data"))
    assert list(tmp_path.iterdir()) == []


def test_the_commands_work_through_pipes_as_in_a_container(site):
    service = site.serve()
    kept, erased = (service.post(to_bytes(image())).json() for _ in range(2))
    saved = service.run("backup", "-", text=False, check=True).stdout
    assert service.http.delete(f"/v1/images/{erased['id']}").status_code == 200
    refused = service.run("restore", "-", "--replace", input=saved, text=False)
    assert b"Stop every role" in refused.stderr
    service.kill()
    done = service.run("restore", "-", "--replace", input=saved, text=False)
    assert b"erased 1 again" in done.stdout, done.stderr
    assert service.start().results() == [kept]


def test_retrying_one_delivery_does_not_end_the_pause(bench, backup, open_bench, archive):
    bench.database.close()
    maintenance.restore(bench.storage.settings, backup, replace=True)
    restored = open_bench(pacs=archive.address)
    with pytest.raises(HTTPException, match=r"409.*paused after a restore"):
        deliveries.retry_delivery(restored, Actor("token:admin"), restored.rows()[0].seq)
    restored.deliver()
    assert archive.received() == []
    assert delivered_studies(restored, archive) == {KEPT}
