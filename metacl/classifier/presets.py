"""Which encoders a fit takes, and for how many steps it fine-tunes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from metacl.encoders import Encoder, TransformerEncoder
from metacl.encoders.joined import JoinedEncoder, members_of
from metacl.encoders.pretrained import MINILM, MULTILINGUAL_MINILM
from metacl.errors import warn
from metacl.reading import Embedder
from metacl.reading.chunks import MAX_CHUNKS
from metacl.reading.unreadable import unknown_share
from metacl.training.runs.run import Run

BATCH = 32
_ROWS_PER_STEP = 5  # more steps than this overfit a small file
# With fewer rows, fine-tuning a preset's encoder loses on some tasks what it gains on others.
FEWEST_ROWS_TO_TUNE = 100


class Preset(NamedTuple):
    """The default encoders, and the usual and the largest number of fine-tuning steps.

    Attributes:
        encoder: the one that is fine-tuned.
        companions: those that stay frozen beside it.
        frozen_layers: its lowest layers that are not fine-tuned. A trained weight takes six times
            its memory, with its gradient, Adam's moments and the guard's copies.
    """

    encoder: str
    usual_steps: int
    most_steps: int
    companions: tuple[str, ...] = ()
    frozen_layers: int = 0

    def steps(self, rows: int) -> int:
        """The steps to take: fewer for a small file, and up to two epochs for a large one."""
        two_passes = min(2 * rows // BATCH, self.most_steps)
        return max(min(self.usual_steps, math.ceil(rows / _ROWS_PER_STEP)), two_passes)


MPNET = "sentence-transformers/all-mpnet-base-v2"
E5_SMALL, E5_BASE = "intfloat/e5-small-v2", "intfloat/e5-base-v2"
PRESETS = {
    "instant": Preset(MINILM, 0, 0, (E5_SMALL,)),
    "fast": Preset(MINILM, 60, 300, (E5_SMALL,)),
    "best": Preset(MPNET, 80, 2000, (E5_SMALL, E5_BASE), frozen_layers=6),
}


def spelled_out(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with what `head` stands for: `prototypes` is one encoder and one chunk."""
    is_light = settings["head"] == "prototypes"
    encoder = settings["encoder"]
    if is_light and not encoder and settings["from_run"] is None:
        encoder = PRESETS[settings["preset"]].encoder
    max_chunks = settings["max_chunks"] or (1 if is_light else MAX_CHUNKS)
    return {**settings, "encoder": encoder, "max_chunks": max_chunks}


def steps_for(settings: Mapping[str, Any], rows: int) -> int:
    if settings["steps"] is not None:
        return settings["steps"]
    if _chooses_encoders(settings) and rows < FEWEST_ROWS_TO_TUNE:
        return 0
    return PRESETS[settings["preset"]].steps(rows)


def new_encoder(settings: Mapping[str, Any], foreign_language: str | None) -> Encoder:
    """The encoder for these settings. `foreign_language` is None for texts in English."""
    options = {
        name: settings[name] for name in ("prompt", "max_length") if settings[name] is not None
    }
    # The model's own dropout costs time on a CPU, and adds nothing to dropping words.
    options |= {"dropout": 0.0, "precision": settings["precision"]}
    if settings["from_run"] is not None:
        return Run(settings["from_run"]).trained_encoder(**options)
    preset = PRESETS[settings["preset"]]
    if not _chooses_encoders(settings):
        encoder = TransformerEncoder(settings["encoder"] or preset.encoder, **options)
        if foreign_language and reads_only_english(encoder):
            warn(f"{encoder.name} reads only English, and many texts are in {foreign_language!r}")
        return encoder
    if foreign_language:
        return TransformerEncoder(multilingual_encoder(foreign_language), **options)
    first = TransformerEncoder(preset.encoder, frozen_layers=preset.frozen_layers, **options)
    options["max_length"] = first.max_length
    second, *others = (TransformerEncoder(name, **options) for name in preset.companions)
    # The layer two thirds of the way up carries the most information about a text's style.
    inner_layer = 2 * second.network.config.num_hidden_layers // 3
    second = TransformerEncoder(second.source, inner_layer=inner_layer, **options)
    return JoinedEncoder([first, second, *others])


def multilingual_encoder(language: str) -> str:
    """The name of the encoder for texts in this language. A warning tells the user."""
    warn(
        f"many texts are not in English ({language}), so the encoder is the "
        f"multilingual {MULTILINGUAL_MINILM}; --encoder chooses another"
    )
    return MULTILINGUAL_MINILM


def warn_of_unknown_script(embedder: Embedder, texts: Sequence[str]) -> None:
    """Warn if over a quarter of the texts' tokens are unknown to every encoder."""
    sample = texts[:: 1 + len(texts) // 500]
    share = min((unknown_share(reader, sample) for reader in embedder.readers), default=0)
    if share > 0.25:
        warn(
            f"the encoder does not know {share:.0%} of these texts' tokens; try --encoder "
            + MULTILINGUAL_MINILM
        )


def reads_only_english(encoder: Encoder) -> bool:
    """Whether all members are the presets' English encoders. Any other is assumed not to be."""
    names = {getattr(member, "name", None) for member in members_of(encoder)}
    return names <= {MINILM, MPNET, E5_SMALL, E5_BASE}


def _chooses_encoders(settings: Mapping[str, Any]) -> bool:
    return not settings["encoder"] and settings["from_run"] is None
