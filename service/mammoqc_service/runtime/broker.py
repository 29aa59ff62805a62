"""Celery over Redis. A message only says that there is work, so losing one loses nothing."""

import threading
from collections.abc import Callable
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
from celery import Celery

from mammoqc.errors import MammoqcError
from mammoqc_service.runtime import logs

QUEUE = "mammoqc"
_TASK = "mammoqc.work"
_MOST_WAITING = 100  # messages; more would not wake another worker
_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 2}


class Broker:
    def __init__(self, url: str) -> None:
        try:
            url = _with_certificate_check(url)
            self._redis = redis.Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2)
        except ValueError:
            raise MammoqcError("bad setting. MAMMOQC_REDIS_URL: not a Redis URL") from None
        self._app = Celery("mammoqc", broker=url)
        self._app.conf.update(
            task_default_queue=QUEUE,
            task_ignore_result=True,
            task_publish_retry=False,
            broker_transport_options={**_TIMEOUTS, "visibility_timeout": 60},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
        )
        self._wanted = threading.Event()
        threading.Thread(target=self._publish, daemon=True).start()

    def wake_workers(self) -> None:
        """Returns at once: a slow or absent Redis never holds up an acknowledgement."""
        self._wanted.set()

    def consume(self, work: Callable[[], None]) -> None:
        """Run a Celery worker on a thread of this process, where the model is loaded."""

        def task() -> None:
            logs.debug("woken")
            work()

        self._app.task(name=_TASK, shared=False)(task)
        self._app.set_default()
        celery = self._app.WorkController(
            pool="solo",
            concurrency=1,
            use_eventloop=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        threading.Thread(target=celery.start, daemon=True).start()

    def check(self) -> None:
        try:
            self._redis.ping()
        except redis.RedisError as error:
            raise MammoqcError(f"Redis is unavailable ({type(error).__name__})") from None

    def _publish(self) -> None:
        failing = False
        while self._wanted.wait():
            self._wanted.clear()
            try:
                if self._redis.llen(QUEUE) < _MOST_WAITING:
                    self._app.send_task(_TASK)
                failing = False
            except Exception as error:
                if not failing:
                    logs.warning("broker_unavailable", error=type(error).__name__)
                failing = True


def _with_certificate_check(url: str) -> str:
    """Celery verifies nothing unless it is told to, and redis-py knows only the short names."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    query = dict(parse_qsl(parts.query))
    check = query.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if check not in ("required", "optional", "none"):
        raise ValueError(check)
    return parts._replace(query=urlencode(query | {"ssl_cert_reqs": check})).geturl()
