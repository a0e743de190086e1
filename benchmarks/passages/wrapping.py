"""Putting a request between a greeting and small talk, and a signature and a footer."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from random import Random

import yaml


def _as_paragraph(parts: Sequence[str]) -> str:
    return " ".join(parts).replace("\n", " ")


LAYOUTS: dict[str, Callable[[Sequence[str]], str]] = {
    "email": "\n\n".join,
    "one paragraph": _as_paragraph,
    "no full stops": lambda parts: re.sub(r"[.!?](?=\s|$)", "", "\n\n".join(parts)),
    "no marks at all": lambda parts: re.sub(r"[.!?,](?=\s|$)", "", _as_paragraph(parts)).lower(),
}
"""Each joins a message's paragraphs. A request that has no full stop of its own is given none."""


@cache
def _phrases(split: str) -> dict[str, list[str]]:
    return yaml.safe_load(Path(__file__).with_name("wrappers.yaml").read_text("utf-8"))[split]


def wrapped(request: str, words: int, layout: str, split: str, random: Random) -> str:
    """The request within at least this many other words. No sentence comes twice."""
    phrases = _phrases(split)
    greeting = random.choice(phrases["greetings"])
    signature = random.choice(phrases["signatures"])
    chosen: dict[str, list[str]] = {"small talk": [], "closings": [], "footers": []}
    spare = [(kind, sentence) for kind in chosen for sentence in phrases[kind]]
    random.shuffle(spare)
    words -= len(f"{greeting} {signature}".split())
    while words > 0:
        kind, sentence = spare.pop()
        chosen[kind].append(sentence)
        words -= len(sentence.split())
    small_talk, closing, footer = map(" ".join, chosen.values())
    parts = greeting, small_talk, request, closing, signature, footer
    return LAYOUTS[layout](list(filter(None, parts)))
