"""A seeded run of images and faults, and the proof that none was lost, doubled or misnamed."""

import random
import resource
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle

import httpx
import psutil
from pydicom.uid import RLELossless

from testkit.clinic import VIEWS, Clinic
from testkit.senders import EXPLICIT, RawAssociation, data_set, image, to_bytes
from testkit.servers import PATIENCE, until
from testkit.without_networks import WITHOUT_NETWORKS
from testkit.wrong_clock import set_offset

SENDERS, _RETRY_SECONDS = 4, 0.3
MUST_BE_ZERO = ("lost", "doubled", "miscounted", "reports_lost", "reports_doubled", "wrong_names")
_HOUR, _YEAR = 3600, 365 * 86400
_SETTINGS = {  # few processes, short waits, and one object for each flagged study
    "decoders": 1,
    "pacs_objects": "report",
    "deliver_uploads": True,
    "bulk_aes": "BULK",
    "study_quiet_seconds": 2,
    "delivery_timeout_seconds": 10,
    "delivery_max_wait_seconds": 1,
}


class FaultRun:
    """Senders repeat an image until it is acknowledged, as a PACS does. `Clinic` supplies them.

    `servers` names the Redis, PostgreSQL and S3 of a cluster. With `small_disk`, the data folder
    is on a file system that may be filled; otherwise a limit on file size makes writes fail.
    """

    def __init__(self, site, commands, seed, servers=None, small_disk=False, clock_seconds=7):
        self.site, self.servers, self.small_disk = site, servers or {}, small_disk
        self.random, self.clinic = random.Random(seed), Clinic(seed)
        self.clock_file, self.clock_seconds = site.folder / "clock", clock_seconds
        site.environment = (site.environment or {}) | {"CLOCK_OFFSET_FILE": str(self.clock_file)}
        site.settings |= _SETTINGS | {"pacs": self.clinic.archive.address}
        self.roles = site.start(*commands, module=WITHOUT_NETWORKS)
        self.receivers = [role for role in self.roles if role.command != "worker"]
        self.api = next(role for role in self.roles if role.command in ("serve", "api"))
        self.refusals, self.sending, self.counts = [], [], Counter()
        self.senders, self.over = ThreadPoolExecutor(SENDERS), threading.Event()
        self._ends_early = False

    def faults(self):
        """Those that restart no process, and those that do."""
        quick = [self.fill_disk, self.cut_connections, self.kill_decoders, self.take_pacs_away]
        quick += [self.clock_ten_years_ahead, self.clock_an_hour_back]
        if not self.servers:
            kills = [self.kill_everything, self.kill_parent, self.kill_local_worker]
            return quick, [*kills, self.restore_backup]
        quick += [self.restart_redis, self.restart_postgresql, self.take_s3_away]
        return quick, [self.kill_api, self.kill_listener, self.kill_worker, self.restore_backup]

    def run(self, images, faults, progress=lambda *_: None):
        quick, slow = self.faults()
        kinds = cycle(slow + 3 * quick)
        plan = [next(kinds) for _ in range(faults)]
        self.random.shuffle(plan)
        with self.clinic.archive, self.senders:
            try:
                for turn, fault in enumerate(plan, 1):
                    if self._ends_early:
                        break
                    until(lambda: self._due() < 3 * images / faults)  # the workers keep up
                    missing = images * turn // faults - len(self.clinic.latest)
                    self._turn(fault, max(-(-missing // len(VIEWS)), 2))
                    progress(turn, fault.__name__, len(self.clinic.latest))
                self._send_all(self.clinic.corrections())
            finally:
                self.over.set()
            until(self._idle, PATIENCE + images)
        return self.audit()

    def end_early(self):
        """No further fault begins, and what was sent so far is checked."""
        self._ends_early = True

    def deliver(self, copies):
        waiting = list(copies)
        until(lambda: self.over.is_set() or self.send(waiting), 3 * PATIENCE)
        self.clinic.note_acknowledged(copies)

    def send(self, waiting):
        """Over one connection, until one is refused. True once nothing is left `waiting`."""
        receiver, first = self.random.choice(self.receivers), waiting[0]
        by_dicom = receiver.command == "listener" or (
            receiver.command == "serve" and (first.bulk or self.random.random() < 0.5)
        )
        status = None
        with suppress(OSError, httpx.TransportError), ExitStack() as stack:
            if by_dicom:
                syntax, calling = (
                    RLELossless if first.rle else EXPLICIT,
                    "BULK" if first.bulk else "PACS",
                )
                wire = stack.enter_context(RawAssociation(receiver.dicom_port, syntax, calling))
                wire.associate()
            while waiting:
                ds, status = waiting[0].dataset(), None
                if waiting[0].cut:
                    status = self.api.post(to_bytes(ds)[:-5000], wait=0).status_code
                elif by_dicom:
                    status = wire.store(data_set(ds), ds.SOPInstanceUID)
                else:
                    status = receiver.post(to_bytes(ds), wait=0).status_code
                if status not in (0, 200, 202):
                    break
                del waiting[0]
        if waiting:
            assert status in (0xA700, 503, None), status
            self.refusals.append(status)
            time.sleep(_RETRY_SECONDS)
        return not waiting

    def audit(self):
        found = self.api.results()
        report = self.clinic.audit(found, self.site.folder)
        counters = ("images_total", "backfilled_total")
        counted = int(sum(self.api.metric(name, status="scored") for name in counters))
        return report | {
            "miscounted": abs(counted - report["acknowledged"]),
            "not_scored": dict(Counter(a["reason_code"] for a in found if a["status"] != "scored")),
            "faults": dict(self.counts),
            "sends_repeated": len(self.refusals),
        }

    def restore_backup(self):
        """More is sent and corrected after the backup. The PACS then sends that again."""
        self._finish_sending()
        self._send_all([self.clinic.new_study(misnamed=True)])
        self.clinic.note_backup()
        self._run("backup", backup := self.site.folder / "backup")
        self._send_all([*self.clinic.corrections(), self.clinic.new_study()])
        for role in self.roles:
            role.kill()
        self._run("restore", backup, "--replace")
        backup.unlink()
        since_backup = self.clinic.note_restore()
        for role in [role.launch() for role in self.roles]:
            role.ready()
        self._send_all(since_backup)
        self.api.http.post("/v1/deliveries/retry").raise_for_status()

    def clock_ten_years_ahead(self):
        self._wrong_clock(10 * _YEAR)

    def clock_an_hour_back(self):
        self._wrong_clock(-_HOUR)

    def take_pacs_away(self):
        self.clinic.archive.__exit__()
        self._finish_sending()
        self.clinic.archive.__enter__()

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
        worker.kill()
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
            self._limit_files(10_000)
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

    def _turn(self, fault, studies):
        """The last turn's corrections go amid the new studies, and the fault comes amid both."""
        batch = self.clinic.corrections() + [self.clinic.new_study() for _ in range(studies)]
        self.random.shuffle(batch)
        self.sending = [self.senders.submit(self.deliver, copies) for copies in batch]
        self.sending[self.random.randrange(len(batch) // 2)].result()
        fault()
        self.counts[fault.__name__] += 1
        self._finish_sending()

    def _send_all(self, batch):
        self.sending += [self.senders.submit(self.deliver, copies) for copies in batch]
        self._finish_sending()

    def _finish_sending(self):
        while self.sending:
            self.sending.pop().result()

    def _run(self, *command):
        done = self.api.run(*command)
        assert done.returncode == 0, done.stderr

    def _wrong_clock(self, offset):
        set_offset(self.clock_file, offset)
        time.sleep(self.clock_seconds)
        set_offset(self.clock_file, 0)

    def _due(self):
        time.sleep(0.1)
        [[count]] = self.api.sql("SELECT count(*) FROM jobs WHERE lease IS NULL")
        return count

    def _idle(self):
        time.sleep(0.5)
        return not self.api.sql(
            "SELECT 1 FROM jobs UNION SELECT 1 FROM studies WHERE quiet_since IS NOT NULL "
            "UNION SELECT 1 FROM outbox WHERE due_at IS NOT NULL"
        )

    def _kill(self, command):
        role = self.random.choice([role for role in self.roles if role.command == command])
        role.kill()
        role.start()

    def _outage(self, server):
        server.stop()
        try:
            self._until_refused()
        finally:
            server.start()

    def _until_refused(self):
        """Hold the fault until it has shown. The senders may be through, so send more."""

        def refused():
            study = self.clinic.new_study()
            self.sending.append(sent := self.senders.submit(self.deliver, study))
            until(lambda: sent.done() or len(self.refusals) > before)
            return len(self.refusals) > before

        before = len(self.refusals)
        until(refused)

    def _limit_files(self, size):
        for receiver in self.receivers:
            receiver.family()[0].rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
