"""`mammoqc doctor`: try everything that is configured, as the service would.

It may run beside the service. It makes and migrates no database, and stores nothing in an archive.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Literal

from mammoqc.errors import MammoqcError
from mammoqc_service.doctor import certificates, links, model, storage
from mammoqc_service.doctor.findings import Caution, Finding, Trial, attempt
from mammoqc_service.roles import open_broker, require_guards
from mammoqc_service.settings import Settings, misspelt

Role = Literal["serve", "api", "listener", "worker"]
_GUARDS: dict[Role, list[str]] = {
    "serve": ["api_tokens", "allowed_aes"],
    "api": ["api_tokens"],
    "listener": ["allowed_aes"],
    "worker": [],
}
_PORT_NAMES = {"http_port": "HTTP port", "dicom_port": "DICOM port", "probe_port": "probe port"}
_PORTS: dict[Role, list[str]] = {
    "serve": ["http_port", "dicom_port"],
    "api": ["http_port"],
    "listener": ["dicom_port", "probe_port"],
    "worker": ["probe_port"],
}


def examine(settings: Settings, role: Role) -> Iterator[Finding]:
    """One finding for each part that this role uses. A part that fails stops no other."""
    yield attempt("settings", partial(_try_settings, settings, role))
    with closing(storage.Stores(settings)) as stores:
        for part, trial in _trials(settings, role, stores):
            yield attempt(part, trial)


def _trials(settings: Settings, role: Role, stores: storage.Stores) -> Iterator[tuple[str, Trial]]:
    if role in ("serve", "worker"):
        yield "model", partial(model.try_model, settings)
        if settings.provider == "cuda":
            yield "GPU", partial(model.try_gpu, settings)
    yield "database", stores.try_database
    yield "spool", stores.try_spool
    yield "disk", stores.try_disk
    yield "clock", stores.try_clock
    if role != "serve":
        yield "Redis", partial(_try_redis, settings)
    for name in _PORTS[role]:
        if getattr(settings, name):
            trial = partial(links.try_port, settings, name, running=stores.has_live_worker)
            yield _PORT_NAMES[name], trial
    yield from certificates.trials(settings)
    if role == "worker":  # the other roles deliver
        return
    if settings.pacs:
        yield "PACS", partial(links.try_pacs, settings, settings.pacs)
    if settings.stow_url:
        yield "STOW-RS", partial(links.try_stow, settings, settings.stow_url)
    for webhook in settings.webhooks:
        yield webhook.name, partial(links.try_webhook, settings, webhook)


def _try_settings(settings: Settings, role: Role) -> str:
    require_guards(settings, *_GUARDS[role])
    if wrong := misspelt():
        raise Caution(
            " ".join(f"{name} is ignored. Did you mean {meant}?" for name, meant in wrong.items())
        )
    if settings.on_loopback:
        return "They are valid. Only this machine can call the service."
    return "They are valid."


def _try_redis(settings: Settings) -> str:
    broker = open_broker(settings)
    try:
        broker.check()
    except MammoqcError as error:
        raise MammoqcError(
            f"{error}. Check the host, port and password in MAMMOQC_REDIS_URL."
        ) from None
    return "It answers."
