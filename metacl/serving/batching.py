"""Queues in which concurrent requests wait, to be answered together."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from metacl.serving.request_limits import Limits, too_busy
from metacl.serving.schema import Query

TOKENS_AT_A_TIME = 8192
_LARGEST_REQUESTS_WAITING = 4


@dataclass(eq=False)
class Job:
    """One request's work.

    Attributes:
        tokens: about how many tokens the model will read of each text.
        reply: once it is done, as when the client has left, the work is dropped.
    """

    query: Query
    tokens: list[int]
    reply: asyncio.Future[Any] = field(default_factory=asyncio.Future)

    def fail(self, error: Exception) -> None:
        if not self.reply.done():
            self.reply.set_exception(error)


Work = Callable[[Sequence[Job]], Sequence[Any]]


class Lane:
    """Runs `work` in a thread, each time on the jobs that arrived during the previous run.

    It never waits for a batch to fill, so a job that comes alone is answered at once.

    Args:
        work: gives one reply for each job.
    """

    def __init__(self, work: Work, limits: Limits) -> None:
        self._work, self._limits = work, limits
        self._jobs: deque[Job] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._worker: asyncio.Task[None] | None = None

    @property
    def waiting_texts(self) -> int:
        return sum(len(job.tokens) for job in self._jobs)

    @property
    def waiting_tokens(self) -> int:
        return sum(sum(job.tokens) for job in self._jobs)

    async def answer(self, job: Job) -> Any:
        most_tokens = _LARGEST_REQUESTS_WAITING * self._limits.tokens
        if self.waiting_texts + len(job.tokens) > self._limits.queue:
            raise too_busy(f"the queue is at its limit of {self._limits.queue:,} texts")
        if self.waiting_tokens + sum(job.tokens) > most_tokens:
            raise too_busy(f"the queue is at its limit of {most_tokens:,} tokens")
        self._jobs.append(job)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        try:
            return await job.reply
        finally:
            if job in self._jobs:
                self._jobs.remove(job)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._jobs:
            batch = self._next_batch()
            try:
                replies = await loop.run_in_executor(self._thread, self._work, batch)
            except Exception as error:
                for job in batch:
                    job.fail(error)
            else:
                for job, reply in zip(batch, replies, strict=True):
                    if not job.reply.done():
                        job.reply.set_result(reply)

    def _next_batch(self) -> list[Job]:
        batch: list[Job] = []
        texts = tokens = 0
        while self._jobs:
            job = self._jobs[0]
            texts, tokens = texts + len(job.tokens), tokens + sum(job.tokens)
            if batch and (texts > self._limits.batch or tokens > TOKENS_AT_A_TIME):
                break
            batch.append(self._jobs.popleft())
        return batch
