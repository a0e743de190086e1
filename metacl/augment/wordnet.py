"""English synonyms from WordNet."""

import os
from functools import cache, lru_cache
from typing import Any

from metacl.errors import InputError

# WordNet would read many of these as something else: "in" as an inch, "who" as an agency.
_STOP_WORDS = """
    a about above after again against all also am an and any are as at be because been before
    being below between both but by can could did do does doing down during each few for from
    further had has have having he her here hers herself him himself his how i if in into is it
    its itself just may me might more most must my myself no nor not now of off on once only or
    other our ours ourselves out over own same shall she should so some such than that the their
    theirs them themselves then there these they this those through to too under until up us very
    was we were what when where which while who whom whose why will with would you your yours
    yourself yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def require_wordnet() -> Any:
    """NLTK's WordNet reader, or an error that says how to get it."""
    from nltk.corpus import wordnet

    try:
        wordnet.ensure_loaded()
    except LookupError:
        raise InputError(
            "WordNet is missing; install it with: python -m nltk.downloader wordnet"
        ) from None
    return wordnet


@lru_cache(maxsize=2**17)
def synonyms(word: str) -> tuple[str, ...]:
    """A word's synonyms in WordNet's order, capitalised like the word. A stop word has none."""
    lowered = word.lower()
    if not lowered or lowered in STOP_WORDS:
        return ()
    reader = _reader()
    own_forms = {lowered, *(reader.morphy(lowered, part) for part in "nvar")}
    names = (name for sense in reader.synsets(lowered) for name in sense.lemma_names())
    others = (name.replace("_", " ") for name in names if name.lower() not in own_forms)
    return tuple(dict.fromkeys(_capitalised_like(word, other) for other in others))


@cache
def _reader() -> Any:
    reader = require_wordnet()
    if hasattr(os, "register_at_fork"):
        # Forked workers would share the positions of the open files, and read each other's lines.
        os.register_at_fork(after_in_child=lambda: _reopen_files(reader))
    return reader


def _reopen_files(reader: Any) -> None:
    # This attribute is private to NLTK, but clearing it saves reading WordNet again.
    if hasattr(reader, "_data_file_map"):
        reader._data_file_map.clear()
    else:
        reader.__init__(reader.root, None)


def _capitalised_like(model: str, word: str) -> str:
    if len(model) > 1 and model.isupper():
        return word.upper()
    return word[0].upper() + word[1:] if model[0].isupper() else word
