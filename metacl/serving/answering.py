"""Turning a batch of requests into their replies."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple, cast

from fastapi import HTTPException

from metacl.labels import NOT_LABELLED
from metacl.prediction import Prediction, Predictor
from metacl.reading import Embedder
from metacl.serving.batching import TOKENS_AT_A_TIME, Job
from metacl.serving.live import LiveModel
from metacl.serving.metrics import Metrics
from metacl.serving.request_limits import Limits, estimate_tokens
from metacl.serving.schema import Parameters, Query
from metacl.serving.turns import EmbedderInTurns, batches


class Reply(NamedTuple):
    """A request's answers as JSON, which all come from one version of the model."""

    version: str
    json: str


class Answerer:
    """Does the work of the lanes, in their threads."""

    def __init__(self, model: LiveModel, metrics: Metrics) -> None:
        self._model, self._metrics = model, metrics
        self._turns, self._short_work = ThreadPoolExecutor(1), Lock()

    def at_once(self, jobs: Sequence[Job]) -> list[Reply]:
        with self._short_work:
            return self._replies(jobs, *self._model.current)

    def in_turns(self, jobs: Sequence[Job]) -> list[Reply]:
        """Raises `Abandoned` once no job's client is waiting."""

        def is_wanted() -> bool:
            return not all(job.reply.done() for job in jobs)

        predictor, version = self._model.current
        embedder = EmbedderInTurns(predictor.embedder, self._turns, self._short_work, is_wanted)
        return self._replies(jobs, replace(predictor, embedder=cast(Embedder, embedder)), version)

    def _replies(self, jobs: Sequence[Job], predictor: Predictor, version: str) -> list[Reply]:
        texts = [text for job in jobs for text in job.query.inputs]
        tokens = [count for job in jobs for count in job.tokens]
        asked = [job.query.parameters for job in jobs for _ in job.tokens]
        answers: dict[int, str] = {}
        for rows in batches(tokens, lambda: TOKENS_AT_A_TIME):
            prediction = predictor.classify([texts[row] for row in rows])
            found = self._answers(prediction, [asked[row] for row in rows])
            answers.update(zip(rows, map(json.dumps, found), strict=True))
        in_order = (answers[row] for row in range(len(texts)))
        return [Reply(version, f"[{', '.join(islice(in_order, len(job.tokens)))}]") for job in jobs]

    def _answers(self, prediction: Prediction, asked: Sequence[Parameters]) -> Iterator[list[Any]]:
        """Each text's answer, under the parameters of its own request. It counts them too."""
        self._metrics.batch_texts.observe(len(asked))
        self._metrics.cut_texts.inc(int(prediction.was_cut.sum()))
        space = prediction.label_space
        counts = [each.top_k or len(space.outcomes) for each in asked]
        rankings = prediction.top_k(min(max(counts), len(space.outcomes)))
        thresholds = {each.threshold for each in asked}
        decisions = {threshold: prediction.decisions(threshold) for threshold in thresholds}
        confidences = prediction.confidences.tolist()
        for row, parameters in enumerate(asked):
            labels, confidence = decisions[parameters.threshold][row], confidences[row]
            entries = [_scored(*pair) for pair in rankings[row][: counts[row]]]
            if prediction.is_empty[row]:
                self._metrics.count("empty")
                yield []
            elif labels is NOT_LABELLED:
                self._metrics.count("abstained", confidence)
                yield [{**_scored(None, confidence), "abstained": True, "guesses": entries}]
            else:
                self._metrics.count("class" if labels else "none", confidence, labels)
                # Scores that stand alone each face the threshold; shares of a whole stay together.
                stand_alone = parameters.threshold and space.activation == "sigmoid"
                yield entries[: len(labels)] if stand_alone else entries


def job_for(query: Query, predictor: Predictor, limits: Limits) -> Job:
    """The query's work, unless it is past a limit or does not suit the model."""
    if len(query.inputs) > limits.batch:
        message = f"{len(query.inputs):,} texts are past the limit of {limits.batch:,}"
        raise HTTPException(413, message)
    own = predictor.label_space.activation
    if query.parameters.function_to_apply not in (None, own):
        raise HTTPException(422, f"parameters.function_to_apply: this model's is {own}")
    tokens = [
        predictor.chunking.tokens_read(text, estimate_tokens(text), predictor.embedder)
        for text in query.inputs
    ]
    if sum(tokens) > limits.tokens:
        message = f"about {sum(tokens):,} tokens are past the limit of {limits.tokens:,}"
        raise HTTPException(413, f"{message}; send fewer texts at a time")
    return Job(query, tokens)


def _scored(label: Any, probability: float) -> dict[str, Any]:
    return {"label": None if label is None else str(label), "score": probability}
