"""What the probes and the metrics say while a part is there but does not work."""

import select
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager

import psutil
import psycopg
import pytest
import sqlalchemy as sa
import trustme

from mammoqc.errors import MammoqcError
from mammoqc_service import maintenance
from mammoqc_service.errors import Unavailable
from mammoqc_service.runtime import health
from mammoqc_service.runtime.broker import QUEUE, Broker
from mammoqc_service.store import postgresql as connections
from mammoqc_service.store import schema
from testkit import servers
from testkit.bench import Bench
from testkit.senders import image, store, to_bytes
from testkit.servers import until

on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


@contextmanager
def frozen(server):
    parent = psutil.Process(server.process.pid)
    parent.send_signal(signal.SIGSTOP)
    family = parent.children()
    try:
        for process in family:
            process.send_signal(signal.SIGSTOP)
        yield
    finally:
        for process in (*family, parent):
            process.send_signal(signal.SIGCONT)


def test_a_standby_and_a_frozen_postgresql_are_reported_and_refuse_images(site, redis):
    with servers.PostgreSQL() as server:
        site.settings |= {"redis_url": redis.url, "database_url": server.url()}
        api, listener = site.start("api", "listener")

        def assert_refusing(reason):
            assert store(listener.dicom_port, image()) == 0xA700
            for role in (api, listener):
                answer = role.http.get("/readyz")
                assert answer.status_code == 503
                assert any(text in answer.json()["checks"]["database"] for text in reason)
            assert api.metric("database_up") == 0

        server.stop()
        (server.folder / "data" / "standby.signal").touch()
        server.start()
        assert_refusing(["read-only"])
        assert api.post(to_bytes(image())).status_code == 503
        assert api.metric("refused_total", route="rest", cause="database") == 1

        server.run("pg_ctl", "promote", "-D", "data")
        until(lambda: api.metric("refused_total", cause="database") == 2)
        with frozen(server):
            assert_refusing(["no answer", "ConnectionTimeout"])
        until(lambda: store(listener.dicom_port, image()) == 0)
        assert api.metric("database_up") == 1


@on_postgresql
def test_a_statement_that_gets_no_answer_ends(open_intake, monkeypatch):
    database = open_intake().storage.database
    with monkeypatch.context() as patch:
        patch.setattr(connections, "_ANSWER_SECONDS", 0.2)
        with pytest.raises(Unavailable, match="Timeout"), database.read() as tx:
            tx.run(sa.text("SELECT pg_sleep(10)"))
        with database.read(slow=True) as tx:
            tx.run(sa.text("SELECT pg_sleep(0.5)"))


def test_a_check_that_hangs_is_reported_and_runs_once(monkeypatch):
    monkeypatch.setattr(health, "_CHECK_SECONDS", 0.2)
    calls, gate = [], threading.Event()
    checks = {"spool": lambda: calls.append(1) or gate.wait()}
    probe = health.Health(checks, {}, threading.Event())
    assert [probe.readiness().checks for _ in range(3)] == [{"spool": health.NO_ANSWER}] * 3
    assert until(lambda: calls) == [1]
    gate.set()
    until(lambda: probe.readiness().status == "ready")


def test_callers_who_wait_do_not_fail_the_probes(site, redis):
    [api] = site.start("api", redis_url=redis.url)
    id = api.post(to_bytes(image()), wait=0).json()["id"]
    request = f"GET /v1/images/{id}?wait=600 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    address = "127.0.0.1", api.settings["http_port"]
    with ExitStack() as stack:
        callers = [stack.enter_context(socket.create_connection(address)) for _ in range(260)]
        for caller in callers:
            caller.sendall(request)
        [refused, *_], _, _ = select.select(callers, [], [], servers.PATIENCE)
        assert refused.recv(12) == b"HTTP/1.1 503"
        assert api.http.get("/healthz").status_code == 200
        assert "checks" in api.http.get("/readyz").json()
        assert api.metric("refused_total", cause="busy") >= 1


@on_postgresql
def test_the_options_of_a_database_url_stand(open_intake, database_url):
    with psycopg.connect(database_url) as connection:
        connection.execute("CREATE SCHEMA qc")
    options = "-csearch_path%3Dqc%20-clock_timeout%3D7s"
    storage = open_intake(database_url=f"{database_url}?options={options}").storage
    with storage.database.write() as tx:
        assert tx.scalar(sa.text("SELECT count(*) FROM qc.images")) == 0
        assert tx.scalar(sa.text("SHOW lock_timeout")) == "7s"
        assert tx.scalar(sa.text("SHOW idle_in_transaction_session_timeout")) == "20s"


@on_postgresql
def test_pgbouncer_can_stand_before_the_database(open_intake, postgresql, tmp_path):
    with servers.PgBouncer(postgresql) as pooler:
        benches = [Bench(open_intake(database_url=pooler.url)) for _ in range(2)]
        for bench in benches * 7:  # psycopg would prepare a statement at its sixth use
            bench.add()
        assert [row.status for row in bench.rows(schema.images)] == ["scored"] * 14
        maintenance.back_up(bench.storage.settings, tmp_path / "backup.db")


class RedisWithTls(servers.Redis):
    def __init__(self):
        super().__init__()
        authority, self.tls_port = trustme.CA(), servers.free_port()
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        certificate.write_to_path(self.folder / "own.pem")

    def command(self):
        files = ["--tls-cert-file", "own.pem", "--tls-key-file", "own.pem"]
        return [*super().command(), "--tls-port", self.tls_port, "--tls-auth-clients", "no", *files]


@pytest.mark.parametrize("check", ["", "&ssl_cert_reqs=CERT_REQUIRED", "&ssl_cert_reqs=required"])
def test_workers_are_woken_over_tls_however_the_check_is_spelt(check):
    with RedisWithTls() as server, server.client() as client:
        url = f"rediss://127.0.0.1:{server.tls_port}/0?"
        broker = Broker(f"{url}ssl_ca_certs={server.folder / 'ca.pem'}{check}")
        broker.check()
        broker.wake_workers()
        until(lambda: client.llen(QUEUE))
        with pytest.raises(MammoqcError, match="ConnectionError"):
            Broker(url + check[1:]).check()  # without the authority
