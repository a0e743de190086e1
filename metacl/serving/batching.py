"""Queues in which concurrent requests wait, to be answered together."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from metacl.serving.limits import Limits, too_busy
from metacl.serving.schema import Query

SHORT_REQUEST_TOKENS = 256
TOKENS_AT_A_TIME = 8192
_SIZE_RATIO = 8


@dataclass(eq=False)
class Job:
    """One request's work.

    Attributes:
        tokens: about how many tokens the model will read of each text.
        reply: cancelling it abandons the job.
    """

    query: Query
    tokens: list[int]
    reply: asyncio.Future[Any] = field(default_factory=asyncio.Future)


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
        self.waiting_texts = self.waiting_tokens = 0

    async def answer(self, job: Job) -> Any:
        if self.waiting_texts + len(job.tokens) > self._limits.queue:
            raise too_busy(f"the queue is at its limit of {self._limits.queue:,} texts")
        if self.waiting_tokens + sum(job.tokens) > self._limits.queue_tokens:
            raise too_busy(f"the queue is at its limit of {self._limits.queue_tokens:,} tokens")
        self._jobs.append(job)
        self.waiting_texts += len(job.tokens)
        self.waiting_tokens += sum(job.tokens)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        try:
            return await job.reply
        finally:
            if job.reply.cancelled() and job in self._jobs:
                self._take(job)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._jobs:
            batch = self._next_batch()
            try:
                replies = await loop.run_in_executor(self._thread, self._work, batch)
            except Exception as error:
                for job in batch:
                    if not job.reply.cancelled():
                        job.reply.set_exception(error)
            else:
                for job, reply in zip(batch, replies, strict=True):
                    if not job.reply.cancelled():
                        job.reply.set_result(reply)

    def _next_batch(self) -> list[Job]:
        batch: list[Job] = []
        texts = tokens = 0
        while self._jobs:
            job = self._jobs[0]
            texts, tokens = texts + len(job.tokens), tokens + sum(job.tokens)
            if batch and (texts > self._limits.batch or tokens > TOKENS_AT_A_TIME):
                break
            batch.append(self._take(job))
        return batch

    def _take(self, job: Job) -> Job:
        self._jobs.remove(job)
        self.waiting_texts -= len(job.tokens)
        self.waiting_tokens -= sum(job.tokens)
        return job


class Lanes:
    """A lane for each size of request, so that none waits behind a far larger one.

    The first lane takes the short requests, and each further one takes eight times the tokens.
    """

    def __init__(self, short_work: Work, long_work: Work, limits: Limits) -> None:
        most = SHORT_REQUEST_TOKENS
        self._lanes = {most: Lane(short_work, limits)}
        while most < limits.tokens:
            most *= _SIZE_RATIO
            self._lanes[most] = Lane(long_work, limits)

    def lane_for(self, job: Job) -> Lane:
        tokens = sum(job.tokens)
        return next(lane for most, lane in self._lanes.items() if tokens <= most)

    @property
    def waiting_texts(self) -> int:
        return sum(lane.waiting_texts for lane in self._lanes.values())

    @property
    def waiting_tokens(self) -> int:
        return sum(lane.waiting_tokens for lane in self._lanes.values())
