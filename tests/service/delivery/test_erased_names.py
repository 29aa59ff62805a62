"""Erased names leave PostgreSQL's data files."""

import json
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from mammoqc_service.pipeline import erasures
from mammoqc_service.settings import Settings
from mammoqc_service.store import images
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Database
from mammoqc_service.store.migrations import migrate

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


@pytest.fixture
def data_files(postgresql, database_url):
    def read():
        with psycopg.connect(database_url, autocommit=True) as connection:
            connection.execute("ANALYZE")  # which keeps samples of most columns
            connection.execute("CHECKPOINT")
            query = "SELECT oid FROM pg_database WHERE datname = current_database()"
            [oid] = connection.execute(query).fetchone()
        folder = postgresql.folder / "data" / "base" / str(oid)
        return b"".join(path.read_bytes() for path in folder.iterdir())

    return read


def erase(bench, study):
    with bench.database.write() as tx:
        erasures.begin(tx, images.numbers_of_study(tx, study), Actor("token:admin"))
    return erasures.finish(bench.storage)


def test_an_erased_name_is_in_no_data_file(open_bench, archive, data_files):
    bench = open_bench(pacs=archive.address, pacs_objects=["report"])
    names = [f"Surname{number}^Given" for number in range(8)]
    for number, name in enumerate(names):
        bench.add(PatientName=name, StudyInstanceUID=f"2.25.{number + 1}")
    bench.close()
    before = data_files()
    assert all(name.encode() in before for name in names)
    assert all(erase(bench, f"2.25.{number}") for number in (1, 3, 5, 7))
    after = data_files()
    assert [name for name in names if name.encode() in after] == names[1::2]
    bench.deliver()
    assert sorted(str(ds.PatientName) for ds in archive.received()) == names[1::2]


def test_an_erasure_is_finished_once_a_reader_has_let_go(
    open_bench, archive, database_url, data_files
):
    bench = open_bench(pacs=archive.address)
    bench.add(PatientName="Unmistakable^Name")
    with psycopg.connect(database_url) as reader:
        reader.execute("SELECT count(*) FROM patients")
        assert not erase(bench, bench.study)
    assert erasures.finish(bench.storage, 30)
    assert b"Unmistakable" not in data_files()


def test_the_upgrade_moves_the_names_and_drops_those_deleted_before(database_url, data_files):
    with closing(Database(Settings(database_url=database_url))) as database:
        migrate(database, "0006")
        with database.write() as tx:
            for seq, name in enumerate(["Deleted^Before", "Still^Waiting"]):
                patient = {"PatientName": name}
                for statement in (
                    "INSERT INTO images (seq, id, identity, header_digest, received_at, route, "
                    "sender, revision, status) VALUES (:seq, :id, :id, '', now(), '', '', 0, '')",
                    "INSERT INTO details (image, patient) VALUES (:seq, CAST(:patient AS json))",
                    "INSERT INTO outbox (destination, kind, uid, image, revision, topic, state, "
                    "series_instance_uid, created_at, attempts, payload) "
                    "VALUES ('', '', '', :seq, 1, '', '', '1', now(), 0, :payload)",
                ):
                    payload = json.dumps({"patient": patient, "outcome": "flag"})
                    values = {"patient": json.dumps(patient), "payload": payload}
                    tx.run(sa.text(statement), {"seq": seq, "id": str(seq), **values})
            tx.run(sa.text("DELETE FROM images WHERE seq = 0"))
        assert b"Deleted^Before" in data_files()
        migrate(database)
        with database.read() as tx:
            for table in ("patients", "outbox_patients"):
                assert tx.scalar(sa.text(f"SELECT patient FROM {table}")) == patient
            assert json.loads(tx.scalar(sa.text("SELECT payload FROM outbox"))) == {
                "outcome": "flag"
            }
    files = data_files()
    assert (files.count(b"Deleted^Before"), files.count(b"Still^Waiting")) == (0, 2)
