"""A seeded run of images and faults, and the proof that none was lost or doubled."""

import random
import resource
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from itertools import cycle

import httpx
import psutil

import mammoqc
from testkit.images import save
from testkit.senders import RawAssociation, data_set, image, to_bytes
from testkit.servers import PATIENCE, until

PHANTOMS = 8
SENDERS = 4


class FaultRun:
    """Senders repeat an image until it is acknowledged, as a PACS does, and then never again,
    but for one in twenty that is sent twice on purpose.

    `servers` names the Redis, PostgreSQL and S3 of a cluster. With `small_disk`, the data folder
    is on a file system that may be filled; otherwise a limit on file size makes writes fail.
    """

    def __init__(self, site, commands, seed, servers=None, small_disk=False):
        self.site, self.servers, self.small_disk = site, servers or {}, small_disk
        self.seed, self.random = seed, random.Random(seed)
        self.roles = site.start(*commands)
        self.receivers = [role for role in self.roles if role.command != "worker"]
        self.api = next(role for role in self.roles if role.command in ("serve", "api"))
        self.acknowledged, self.refusals, self.interrupted = {}, [], []
        self.counts, self.over = Counter(), threading.Event()

    def faults(self):
        common = [self.fill_disk, self.cut_connections, self.kill_decoders]
        if self.servers:
            kills = [self.kill_api, self.kill_listener, self.kill_worker]
            return [*common, *kills, self.restart_redis, self.restart_postgresql, self.take_s3_away]
        return [*common, self.kill_everything, self.kill_parent, self.kill_local_worker]

    def run(self, images, faults):
        kinds = cycle(self.faults())
        plan = [next(kinds) for _ in range(faults)]
        self.random.shuffle(plan)
        with ThreadPoolExecutor(SENDERS) as senders:
            try:
                for turn, fault in enumerate(plan):
                    until(lambda: self._due() < 1.5 * images / faults)  # the workers keep up
                    numbers = range(images * turn // faults, images * (turn + 1) // faults)
                    sending = [senders.submit(self.deliver, number) for number in numbers]
                    sending[self.random.randrange(len(sending) // 2)].result()
                    fault()
                    self.counts[fault.__name__] += 1
                    for sent in sending:
                        sent.result()
            finally:
                self.over.set()
        until(lambda: not self.api.sql("SELECT 1 FROM jobs"), PATIENCE + images)
        return self.audit()

    def deliver(self, number):
        choices = random.Random(f"{self.seed} {number}")
        ds = image(number % PHANTOMS)
        for _ in range(2 if number % 20 == 19 else 1):
            until(lambda: self.over.is_set() or self.send(ds, choices))
        self.acknowledged[ds.SOPInstanceUID] = number % PHANTOMS

    def send(self, ds, choices):
        receiver = choices.choice(self.receivers)
        try:
            if receiver.command == "listener" or (
                receiver.command == "serve" and choices.random() < 0.5
            ):
                with RawAssociation(receiver.dicom_port).associate() as wire:
                    status = wire.store(data_set(ds), ds.SOPInstanceUID)
            else:
                status = receiver.post(to_bytes(ds), wait=0).status_code
        except (OSError, httpx.TransportError):
            status = None
        assert status in (0, 200, 202, 0xA700, 503, None), status
        if status in (0xA700, 503, None):
            self.refusals.append(status)
        return status in (0, 200, 202)

    def audit(self):
        model = mammoqc.load(self.site.settings["model"])
        files = (save(self.site.folder / "expected", image(seed)) for seed in range(PHANTOMS))
        expected = [model.score(file).score for file in files]
        found = self.api.results()
        right = {
            answer["sop_instance_uid"]
            for answer in found
            if answer["status"] == "scored"
            and abs(answer["score"] - expected[self.acknowledged[answer["sop_instance_uid"]]])
            < 0.01
        }
        [[results]] = self.api.sql("SELECT count(*) FROM results")
        finished = {answer["id"]: datetime.fromisoformat(answer["finished_at"]) for answer in found}
        delays = [(finished[id] - at).total_seconds() for id, at in self.interrupted]
        return {
            "acknowledged": len(self.acknowledged),
            "lost": len(self.acknowledged.keys() - right),
            "doubled": results - len({answer["sop_instance_uid"] for answer in found}),
            "not_scored": dict(Counter(a["reason_code"] for a in found if a["status"] != "scored")),
            "counted": int(self.api.metric("images_total")),
            "faults": dict(self.counts),
            "sends_repeated": len(self.refusals),
            "in_hand_at_a_kill": len(delays),
            "slowest_recovery_seconds": round(max(delays, default=0), 1),
        }

    def kill_everything(self):
        self._kill("serve")

    def kill_api(self):
        self._kill("api")

    def kill_listener(self):
        self._kill("listener")

    def kill_worker(self):
        self._kill("worker")

    def kill_parent(self):
        self.api.process.kill()
        self.api.process.wait()
        self.api.start()

    def kill_local_worker(self):
        worker = self.api.local_worker()
        self._amid_work(worker.kill)
        until(lambda: self.api.local_worker().pid != worker.pid, ignore=psutil.NoSuchProcess)

    def kill_decoders(self):
        for process in (process for role in self.roles for process in role.family()):
            with suppress(psutil.NoSuchProcess):
                if "mammoqc.decoder_process" in process.cmdline():
                    process.kill()

    def restart_redis(self):
        self.servers["redis"].stop()
        self.servers["redis"].start()

    def restart_postgresql(self):
        self._outage(self.servers["postgresql"])

    def take_s3_away(self):
        self._outage(self.servers["s3"])

    def fill_disk(self):
        if self.small_disk:
            ballast = self.api.settings["data_dir"] / "ballast"
            with ballast.open("wb", buffering=0) as file, suppress(OSError):
                while file.write(bytes(1 << 20)):
                    pass
            self._until_refused()
            ballast.unlink()
        else:
            self._limit_files(50_000)
            self._until_refused()
            self._limit_files(resource.RLIM_INFINITY)

    def cut_connections(self):
        for receiver in self.receivers:
            content, cut = data_set(image()), self.random.randrange(1, 80_000)
            if receiver.command != "api":
                with RawAssociation(receiver.dicom_port).associate() as wire:
                    wire.command()
                    wire.fragment(content[:cut])
            if receiver.command != "listener":
                with socket.create_connection(
                    ("127.0.0.1", receiver.settings["http_port"])
                ) as http:
                    head = "POST /v1/images HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999"
                    http.sendall(head.encode() + b"\r\n\r\n" + content[:cut])

    def _due(self):
        [[count]] = self.api.sql("SELECT count(*) FROM jobs WHERE lease IS NULL")
        return count

    def _kill(self, command):
        role = self.random.choice([role for role in self.roles if role.command == command])
        if command in ("serve", "worker"):
            self._amid_work(role.kill)
        else:
            role.kill()
        role.start()

    def _amid_work(self, kill):
        kill()
        at = datetime.now(UTC)
        held = self.api.sql(
            "SELECT id FROM jobs JOIN images ON image = seq WHERE lease IS NOT NULL"
        )
        self.interrupted += [(id, at) for (id,) in held]

    def _outage(self, server):
        server.stop()
        try:
            self._until_refused()
        finally:
            server.start()

    def _until_refused(self):
        """Hold the fault until it has shown. The senders may be through, so send more."""

        def refused():
            ds = image()
            if accepted := self.send(ds, random.Random()):
                self.acknowledged[ds.SOPInstanceUID] = 0
            return not accepted

        until(refused)

    def _limit_files(self, size):
        for receiver in self.receivers:
            receiver.family()[0].rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
