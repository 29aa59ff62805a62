"""The four commands: what each starts, and the order in which it stops."""

import os
import signal
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Protocol

from mammoqc.errors import MammoqcError
from mammoqc_service.delivery.running import keep_delivering
from mammoqc_service.errors import Unavailable
from mammoqc_service.pipeline import erasures, upkeep
from mammoqc_service.pipeline.closing import close_quiet
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.pipeline.readiness import (
    advisory_checks,
    check_workers,
    intake_checks,
    storage_checks,
)
from mammoqc_service.quality.counting import keep_counting
from mammoqc_service.runtime import logs, repeating
from mammoqc_service.runtime.health import Checks, Health, serve_probes
from mammoqc_service.runtime.local_workers import LocalWorkers
from mammoqc_service.runtime.network import listen
from mammoqc_service.settings import Settings, misspelt
from mammoqc_service.store.clock import Watch
from mammoqc_service.store.storage import Storage

# A role imports the large or optional libraries only if it uses them.
if TYPE_CHECKING:
    from mammoqc_service.pipeline.worker import Worker
    from mammoqc_service.runtime.broker import Broker

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Server(Protocol):
    """A server through which images come in."""

    def start(self) -> None: ...

    def close(self) -> None:
        """Take nothing new, and return at once."""

    def join(self) -> None:
        """Wait, for at most the drain time since `close`, for what is under way."""


def serve(settings: Settings) -> None:
    stop = _begin("serve", settings)
    require_guards(settings, "api_tokens", "allowed_aes")
    with _http_port(settings) as http, _dicom_port(settings) as dicom, ExitStack() as stack:
        workers = LocalWorkers(settings, _new_worker)  # they load the model while the rest starts
        stack.callback(workers.stop)
        intake = Intake(_open_storage(settings), workers.wake)
        needed = {**intake_checks(intake), "workers": workers.check}
        health = Health(needed, advisory_checks(intake.storage), stop)
        servers = [_listener(dicom, intake), _api(http, intake, health, stop)]
        workers.wait_until_ready()
        _run(servers, intake.storage, stop, http=settings.http_port, dicom=settings.dicom_port)


def api(settings: Settings) -> None:
    stop = _begin("api", settings)
    require_guards(settings, "api_tokens")
    with _http_port(settings) as http:
        intake, health = _cluster_intake(settings, stop)
        _run([_api(http, intake, health, stop)], intake.storage, stop, http=settings.http_port)


def listener(settings: Settings) -> None:
    stop = _begin("listener", settings)
    require_guards(settings, "allowed_aes")
    with _dicom_port(settings) as dicom:
        intake, health = _cluster_intake(settings, stop)
        server = _listener(dicom, intake)
        _probes(settings, health)
        _run([server], intake.storage, stop, dicom=settings.dicom_port)


def worker(settings: Settings) -> None:
    stop = _begin("worker", settings)
    broker = open_broker(settings)
    scorer = _new_worker(settings, stop)
    _drain_on_signals(stop)
    with scorer.running():
        _probes(settings, Health(storage_checks(scorer.storage), {"broker": broker.check}, stop))
        threading.Thread(target=upkeep.keep_tidy, args=[scorer.storage, stop], daemon=True).start()
        broker.consume(scorer.drain)
        scorer.work_until_stopped(stop.wait)
    logs.info("stopped")


def _begin(role: str, settings: Settings) -> threading.Event:
    os.umask(0o077)
    logs.configure(role, settings.log_level)
    for name, meant in misspelt().items():
        logs.warning("unknown_setting", name=name, did_you_mean=meant)
    for number in _STOP_SIGNALS:  # nothing to drain yet, and a model's download can take minutes
        signal.signal(number, lambda *_: sys.exit())
    return threading.Event()


def _drain_on_signals(stop: threading.Event) -> None:
    for number in _STOP_SIGNALS:
        # On a thread, as the handler may interrupt this one while it holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())


def require_guards(settings: Settings, *names: str) -> None:
    missing = [f"MAMMOQC_{name.upper()}" for name in names if not getattr(settings, name)]
    if missing and not settings.on_loopback:
        raise MammoqcError(
            f"will not listen on {settings.host} until {' and '.join(missing)} "
            f"{'are' if missing[1:] else 'is'} set: other machines could reach it."
        )


def _run(servers: list[Server], storage: Storage, stop: threading.Event, **ports: int) -> None:
    erasures.reconcile(storage)
    _drain_on_signals(stop)
    threading.Thread(target=upkeep.keep_up, args=[storage, stop], daemon=True).start()
    closer = repeating.start(partial(close_quiet, storage, stop, Watch()), stop, "closing_failed")
    count = partial(keep_counting, storage.database, storage.settings.site_rules, stop)
    repeating.start(count, stop, "counting_failed")
    delivery = threading.Thread(target=keep_delivering, args=[storage, stop], daemon=True)
    delivery.start()
    for server in servers:
        server.start()
    logs.info("ready", host=storage.settings.host, **ports)
    stop.wait()
    logs.info("draining")
    for server in servers:
        server.close()
    for server in servers:
        server.join()
    closer.join()
    delivery.join()  # or what it has just sent would go again
    with suppress(Unavailable):
        storage.save_counts()
    logs.info("stopped")


def _open_storage(settings: Settings) -> Storage:
    storage = Storage(settings)
    with suppress(Unavailable):
        upkeep.make_room(storage)  # starting writes to the database, so a full disk would stop it
    return storage


def _cluster_intake(settings: Settings, stop: threading.Event) -> tuple[Intake, Health]:
    broker = open_broker(settings)
    intake = Intake(_open_storage(settings), broker.wake_workers)
    wanted: Checks = {"broker": broker.check, "workers": partial(check_workers, intake.storage)}
    return intake, Health(
        intake_checks(intake), {**wanted, **advisory_checks(intake.storage)}, stop
    )


def _new_worker(settings: Settings, stop: threading.Event) -> "Worker":
    from mammoqc_service.pipeline.worker import Worker

    return Worker(settings, stop)


def open_broker(settings: Settings) -> "Broker":
    if settings.redis_url is None:
        raise MammoqcError(
            "this role needs MAMMOQC_REDIS_URL. On one machine, use `mammoqc serve`."
        )
    from mammoqc_service.runtime.broker import Broker

    return Broker(settings.redis_url.get_secret_value())


def _http_port(settings: Settings) -> socket.socket:
    return listen(settings.host, settings.http_port, "http_port")


def _dicom_port(settings: Settings) -> socket.socket:
    return listen(settings.host, settings.dicom_port, "dicom_port")


def _probes(settings: Settings, health: Health) -> None:
    if settings.probe_port:
        serve_probes(listen(settings.host, settings.probe_port, "probe_port"), health)


def _api(port: socket.socket, intake: Intake, health: Health, stop: threading.Event) -> Server:
    from mammoqc_service.rest.app import create_app
    from mammoqc_service.rest.server import HttpServer

    return HttpServer(port, create_app(intake, health, stop), intake.storage.settings)


def _listener(port: socket.socket, intake: Intake) -> Server:
    from mammoqc_service.listener import Listener

    return Listener(port, intake)
