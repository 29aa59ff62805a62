import json
import signal
from functools import partial

import psutil
from botocore.exceptions import BotoCoreError

from mammoqc_service.runtime.broker import QUEUE
from testkit.senders import image, store, to_bytes
from testkit.servers import until


def readiness(role):
    return role.http.get("/readyz").json()


def says_unavailable(role, check):
    """On a busy machine, the check may first say that it got no answer in time."""
    return "unavailable" in readiness(role)["checks"][check]


def images_in(s3, prefix):
    return [key for key in s3.keys(prefix) if not key.endswith(".marker")]


def test_roles_apart_on_sqlite_with_celery_waking_the_worker(site, redis):
    site.settings["redis_url"] = redis.url
    api, listener = site.start("api", "listener")
    assert readiness(api)["status"] == "degraded"
    assert readiness(listener)["checks"]["workers"] == "no worker is running"

    ds = image()
    assert store(listener.dicom_port, ds) == 0
    with redis.client() as client:
        [message] = until(lambda: client.lrange(QUEUE, 0, -1))
        assert json.loads(message)["headers"]["task"] == "mammoqc.work"
        assert len(message) < 2000
        [worker] = site.start("worker", log_level="debug")
        assert api.result(ds.SOPInstanceUID)["status"] == "scored"
    until(lambda: worker.events("woken"))
    assert [readiness(role)["status"] for role in (api, listener, worker)] == ["ready"] * 3

    # A stalled Redis holds up no answer, and a new one is taken up by both sides.
    stalled = psutil.Process(redis.process.pid)
    stalled.send_signal(signal.SIGSTOP)
    assert api.post(to_bytes(image())).json()["status"] == "scored"
    assert readiness(api)["status"] == "degraded"
    redis.stop()
    redis.start()
    before = len(worker.events("woken"))
    until(lambda: api.post(to_bytes(image())) and len(worker.events("woken")) > before)
    assert [role.stop() for role in (api, listener, worker)] == [0, 0, 0]


def test_postgresql_and_s3_with_outages(cluster, postgresql, s3):
    prefix = cluster.use_s3(s3)
    api, other, listener, worker = cluster.start("api", "api", "listener", "worker", max_attempts=1)
    ds = image()
    assert store(listener.dicom_port, ds) == 0
    answer = api.result(ds.SOPInstanceUID)
    assert answer["status"] == "scored"
    assert other.post(to_bytes(ds)).json() == answer
    assert len(images_in(s3, prefix)) == 1
    assert api.metric("received_total") == other.metric("received_total") == 2

    worker.stop()
    waiting = api.post(to_bytes(image()), wait=0).json()["id"]
    worker.start()
    api.result(waiting)
    for server, check in ((s3, "spool"), (postgresql, "database")):
        server.stop()
        try:
            if server is s3:
                assert api.http.post(f"/v1/images/{waiting}/rescore").status_code == 202
                until(lambda: worker.events("worker_waiting"))
                assert api.http.delete(f"/v1/studies/{ds.StudyInstanceUID}").status_code == 202
            assert store(listener.dicom_port, image()) == 0xA700
            assert api.post(to_bytes(image())).status_code == 503
            for role in (api, listener, worker):
                assert readiness(role)["status"] == "unready"
                until(partial(says_unavailable, role, check))
                assert role.http.get("/healthz").status_code == 200
            assert api.metric("database_up") == (server is s3)
            assert api.metric("spool_up") == (server is not s3)
        finally:
            server.start()
        until(lambda: readiness(api)["status"] == "ready")
        assert (api.result(waiting)["status"], api.result(waiting)["revision"]) == ("scored", 2)
    until(lambda: len(images_in(s3, prefix)) == 1, ignore=BotoCoreError)
    assert api.metric("images_total") == 2
    assert api.incoming() == []
