"""Answering concurrent requests together."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Work = Callable[[Sequence[Any]], Sequence[Any]]


class QueueFull(Exception):
    """Too many items are waiting."""


class _Request(NamedTuple):
    items: Sequence[Any]
    answer: asyncio.Future[Sequence[Any]]


class Batcher:
    """Runs `work` in a thread, each time on the items that arrived during the previous run.

    It never waits for a batch to fill, so a request that comes alone is answered at once.

    Args:
        work: gives one result for each item.
        batch_size: the most items to take at a time. A request is never split.
        queue_size: the most items that may wait.
    """

    def __init__(self, work: Work, batch_size: int, queue_size: int) -> None:
        self._work, self._batch_size, self._queue_size = work, batch_size, queue_size
        self._requests: deque[_Request] = deque()
        self._worker: asyncio.Task[None] | None = None
        self.waiting = 0

    async def submit(self, items: Sequence[Any]) -> Sequence[Any]:
        if self.waiting + len(items) > self._queue_size:
            raise QueueFull
        request = _Request(items, asyncio.get_running_loop().create_future())
        self._requests.append(request)
        self.waiting += len(items)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await asyncio.shield(request.answer)

    async def _drain(self) -> None:
        while self._requests:
            batch = self._next_batch()
            items = [item for request in batch for item in request.items]
            try:
                results = iter(await asyncio.to_thread(self._work, items))
            except Exception as error:
                for request in batch:
                    request.answer.set_exception(error)
            else:
                for request in batch:
                    request.answer.set_result([next(results) for _ in request.items])

    def _next_batch(self) -> list[_Request]:
        batch = [self._requests.popleft()]
        size = len(batch[0].items)
        while self._requests and size + len(self._requests[0].items) <= self._batch_size:
            batch.append(self._requests.popleft())
            size += len(batch[-1].items)
        self.waiting -= size
        return batch
