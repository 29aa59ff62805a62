"""Keeping every core, or a GPU, busy without making any image wait."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


class Batcher(Generic[In, Out]):
    """Takes items from any thread, and runs up to `lanes` batches of them at once.

    A free lane takes whatever waits, so batches grow only while every lane is busy.
    """

    def __init__(self, work: Callable[[list[In]], Sequence[Out]], lanes: int, size: int) -> None:
        self.capacity = lanes * size
        self._work, self._size = work, size
        self._waiting: deque[tuple[In, Future[Out]]] = deque()
        self._lanes = ThreadPoolExecutor(lanes, "lane")

    def __call__(self, item: In) -> Out:
        answer: Future[Out] = Future()
        self._waiting.append((item, answer))
        self._lanes.submit(self._run)
        return answer.result()

    def _run(self) -> None:
        batch: list[tuple[In, Future[Out]]] = []
        with suppress(IndexError):
            while len(batch) < self._size:
                batch.append(self._waiting.popleft())
        if not batch:
            return  # an earlier batch took this call's item along
        try:
            answered = list(zip(batch, self._work([item for item, _ in batch]), strict=True))
        except BaseException as error:
            for _, answer in batch:
                answer.set_exception(error)
        else:
            for (_, answer), outcome in answered:
                answer.set_result(outcome)


def map_ahead(work: Callable[[In], Out], items: Iterable[In], threads: int) -> Iterator[Out]:
    """Work on several items at once and answer in order, at most four a thread ahead."""
    pool = ThreadPoolExecutor(threads, "ahead")
    ahead: deque[Future[Out]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) >= 4 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
