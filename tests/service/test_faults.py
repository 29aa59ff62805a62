"""`mammoqc serve` under each fault, one at a time."""

import errno
import resource
import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil

from testkit.poisoned import POISONED
from testkit.senders import RawAssociation, data_set, image, store, to_bytes
from testkit.servers import until


def marked(mark):
    return to_bytes(image(DeviceSerialNumber=mark))


def hold_worker(site, service):
    """Keep the worker inside the model until the function that this returns is called."""
    assert service.settings["threads"] == 1  # or it would go on with other images
    response = service.post(marked("wait-at-gate"), wait=0.1)
    assert (response.status_code, response.json()["outcome"]) == (202, "unjudged")
    until((site.folder / "at-gate").exists)
    return response.json()["id"], (site.folder / "gate-open").touch


def test_a_poisonous_file_fails_with_its_reason_and_takes_no_other_with_it(site):
    service = site.serve(
        module=POISONED, threads=1, decode_seconds=3, lease_seconds=2, max_attempts=2, batch_size=16
    )
    _, release = hold_worker(site, service)  # so that all that follow are held together
    expected = {
        "kill-worker": "worker_died",
        "sound": None,
        "raise-in-model": "model_error",
        "also sound": None,
    }

    def run():
        ids = {mark: service.post(marked(mark), wait=0).json()["id"] for mark in expected}
        release()
        assert {mark: service.result(id)["reason_code"] for mark, id in ids.items()} == expected

    run()
    assert len(service.events("worker_restarting")) in (2, 3)
    expected = {
        "hang-decoder": "decoder_timeout",
        "crash-decoder": "decoder_crashed",
        "sound": None,
    }
    run()
    assert len(service.events("decoder_failed")) == 2
    assert service.results(device="Test Phantom sound")[0]["finished_at"] < min(
        failed["finished_at"] for failed in service.results(device="Test Phantom hang-decoder")
    )


def test_a_broken_stalled_or_frozen_worker_is_replaced_and_no_image_is_blamed(site):
    service = site.serve(
        module=POISONED, threads=1, decode_seconds=7, stall_seconds=8, lease_seconds=2
    )
    assert service.post(marked("break-model")).json()["status"] == "scored"
    assert len(service.events("worker_restarting")) == 1

    id, release = hold_worker(site, service)
    until(lambda: service.events("worker_stalled"))
    release()
    assert service.result(id)["status"] == "scored"

    service.local_worker().send_signal(signal.SIGSTOP)
    until(lambda: service.http.get("/readyz").status_code == 503)
    assert service.post(marked("sound")).json()["status"] == "scored"
    assert len(service.events("worker_restarting")) == 3
    until(lambda: service.http.get("/readyz").status_code == 200)


def test_a_killed_service_recovers_its_work_and_its_counts(site):
    service = site.serve(module=POISONED, threads=1, lease_seconds=2, max_backlog=3)
    service.post(to_bytes(image()))
    held, release = hold_worker(site, service)
    sent = [image(), image()]
    assert [store(service.dicom_port, ds) for ds in sent] == [0, 0]

    assert store(service.dicom_port, image()) == 0xA700
    refused = service.post(to_bytes(image()))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "10")
    assert "too many" in service.http.get("/readyz").json()["checks"]["backlog"]
    assert service.metric("backlog") == 3

    orphans = service.family()[1:]
    service.process.kill()
    release()
    until(lambda: not any(map(running, orphans)))
    service.start()
    names = [held, *(ds.SOPInstanceUID for ds in sent)]
    assert [service.result(name)["revision"] for name in names] == [1, 1, 1]
    assert service.metric("images_total", status="scored") == 4
    assert service.metric("refused_total", cause="backlog") == 2


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == errno.ECONNREFUSED


def test_sigterm_drains(site):
    service = site.serve(module=POISONED, threads=1, drain_seconds=100)
    held, release = hold_worker(site, service)
    ds, family = image(), service.family()
    with ThreadPoolExecutor(1) as caller, RawAssociation(service.dicom_port).associate() as wire:
        waiting = caller.submit(service.post, to_bytes(image()))
        until(lambda: service.metric("backlog") == 2)
        wire.command()
        wire.fragment(data_set(ds)[:50_000])
        until(service.incoming)

        service.process.terminate()
        assert waiting.result().status_code == 202
        until(lambda: refuses(service.dicom_port))
        wire.fragment(data_set(ds)[50_000:], last=True)
        assert wire.status() == 0
        release()
        assert service.process.wait(120) == 0
    until(lambda: not any(map(running, family)))
    assert service.sql(f"SELECT status FROM images WHERE id = '{held}'") == [("scored",)]
    assert service.sql("SELECT * FROM jobs WHERE lease IS NOT NULL") == []
    assert service.start().result(ds.SOPInstanceUID)["status"] == "scored"


def test_a_full_disk_refuses_images_and_readyz_says_so(site):
    service = site.serve(min_free_mb=1 << 40)
    assert store(service.dicom_port, image()) == 0xA700
    assert service.post(to_bytes(image())).status_code == 503
    ready = service.http.get("/readyz")
    assert (ready.status_code, ready.json()["checks"]["disk"]) == (503, "the disk is full")
    assert service.http.get("/healthz").status_code == 200
    assert service.results() == []


def test_writes_that_fail_midway_are_refused_and_leave_nothing(site):
    service, ds = site.serve(), image()
    process, unlimited = service.family()[0], (resource.RLIM_INFINITY,) * 2
    process.rlimit(resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
    assert store(service.dicom_port, ds) == 0xA700
    assert service.post(to_bytes(ds)).status_code == 503
    process.rlimit(resource.RLIMIT_FSIZE, unlimited)
    assert service.incoming() == service.spooled() == []
    assert service.post(to_bytes(ds)).json()["status"] == "scored"


def test_a_backup_of_the_running_database_can_be_restored(site, tmp_path):
    service, restored = site.serve(), tmp_path / "restored"
    answer = service.post(to_bytes(image())).json()
    restored.mkdir()
    with closing(sqlite3.connect(service.settings["data_dir"] / "mammoqc.db")) as database:
        database.execute("VACUUM INTO ?", [str(restored / "mammoqc.db")])
    service.kill()
    assert service.start(data_dir=restored).result(answer["id"]) == answer
    assert service.post(to_bytes(image())).json()["status"] == "scored"


def test_retry_and_rescoring_keep_the_earlier_results(site, bundle, other_bundle):
    service, lost = site.serve(), to_bytes(image())
    before = service.post(to_bytes(image(1))).json()
    [kept] = service.spooled()
    id = service.post(lost).json()["id"]
    [file] = set(service.spooled()) - {kept}
    file.unlink()
    assert service.http.post(f"/v1/images/{id}/rescore").json() == {"queued": 1}
    assert service.result(id).items() >= {"status": "scored", "revision": 1, "kept": False}.items()
    assert service.metric("rescored_total", status="failed") == 1
    assert service.http.post("/v1/rescore").json() == {"queued": 0}
    file.write_bytes(lost)
    assert service.http.post("/v1/retry").json() == {"queued": 1}
    assert service.result(id).items() >= {"status": "scored", "revision": 2, "kept": True}.items()

    assert service.stop() == 0
    service.start(model=other_bundle)
    assert service.http.post("/v1/rescore").json() == {"queued": 2}
    after = service.result(before["id"])
    assert (after["revision"], after["status"]) == (2, "scored")
    assert after["model"] != before["model"]
    assert service.http.get(f"/v1/images/{before['id']}/revisions").json() == [before, after]
    assert service.metric("images_total", status="scored") == 2


def test_an_image_whose_file_was_lost_can_be_sent_again(site):
    service, content = site.serve(), to_bytes(image())
    id = service.post(content).json()["id"]
    service.spooled()[0].unlink()
    service.http.post(f"/v1/images/{id}/rescore")
    assert service.result(id)["kept"] is False
    answer = service.post(content).json()
    assert (answer["id"], answer["revision"], answer["kept"]) == (id, 2, True)

    service.stop()
    service.start(keep_scored_days=0)
    until(lambda: not service.spooled())
    assert service.http.post(f"/v1/images/{id}/rescore").status_code == 409
    assert service.post(content).json() == {**answer, "kept": False}
