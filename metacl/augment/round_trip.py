"""Round-trip translation (Sennrich et al., 2016)."""

from collections.abc import Iterator
from importlib.util import find_spec
from random import Random

from metacl.augment.technique import Technique
from metacl.augment.words import Word, join_words
from metacl.errors import InputError

# Translation models are trained on sentences, and leave out parts of anything longer.
_SENTENCE_ENDS = frozenset(".!?。！？")
_MAX_PASSAGE_WORDS = 60
# Sampling at this augmentation temperature is already greedy, and a much lower one would overflow
# the logits.
_MIN_TEMPERATURE = 0.01


class RoundTrip(Technique):
    """Translates to another language and back, sampling at the augmentation temperature.

    The models are Hugging Face names or folders, and run on the CPU. The prefixes are for models
    that take a prompt, such as "translate English to German: ". The passages between entities are
    translated one by one. A passage stays as it was if a model cannot read it or returns nothing
    for it.
    """

    def __init__(
        self,
        forward_model: str = "Helsinki-NLP/opus-mt-en-de",
        backward_model: str = "Helsinki-NLP/opus-mt-de-en",
        forward_prefix: str = "",
        backward_prefix: str = "",
    ) -> None:
        forward = _Translator(forward_model)
        backward = forward if backward_model == forward_model else _Translator(backward_model)
        self._legs = ((forward, forward_prefix), (backward, backward_prefix))

    def edit(self, words: list[Word], temperature: float, random: Random) -> list[Word]:
        edited: list[Word] = []
        for passage in _passages(words):
            translation = self._there_and_back(passage, temperature, random)
            edited += [Word(passage[0].gap, core=translation)] if translation else passage
        return edited

    def _there_and_back(self, passage: list[Word], temperature: float, random: Random) -> str:
        """The passage after the round trip, or "" if it must stay unchanged."""
        if not any(word.core for word in passage):
            return ""
        text = join_words(passage, original="")
        for translator, prefix in self._legs:
            text = translator(prefix + text, temperature, random.getrandbits(63))
            if not text:
                break
        return text


def _passages(words: list[Word]) -> Iterator[list[Word]]:
    """Split into passages: each entity alone, and the other words a sentence at a time."""
    start = 0
    for end, word in enumerate(words, start=1):
        if (
            end == len(words)
            or word.is_entity
            or words[end].is_entity
            or word.text[-1] in _SENTENCE_ENDS
            or end - start == _MAX_PASSAGE_WORDS
        ):
            yield words[start:end]
            start = end


class _Translator:
    """One sequence-to-sequence model, which leaves torch's random state as it found it."""

    def __init__(self, name: str) -> None:
        import torch
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        try:
            with torch.random.fork_rng(devices=[]):
                self.model = AutoModelForSeq2SeqLM.from_pretrained(name, trust_remote_code=False)
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # The hub, the tokenisers and the file formats all raise different exceptions.
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            if not find_spec("sentencepiece"):
                reason += "; its tokenizer may need: metacl install translation"
            raise InputError(f"cannot load the translation model {name!r}: {reason}") from error

    def __call__(self, text: str, temperature: float, seed: int) -> str:
        """The translation, or "" if the model cannot read all of the text."""
        import torch

        tokens = self.tokenizer(text, return_tensors="pt", verbose=False).input_ids
        length, limit = tokens.shape[1], self.tokenizer.model_max_length
        if length > limit or self.tokenizer.unk_token_id in tokens[0].tolist():
            return ""
        with torch.random.fork_rng(devices=[]):
            # Not `torch.manual_seed`, which would reseed the caller's GPUs too.
            torch.default_generator.manual_seed(seed)
            output = self.model.generate(
                tokens,
                attention_mask=torch.ones_like(tokens),
                do_sample=True,
                num_beams=1,
                temperature=max(float(temperature), _MIN_TEMPERATURE),
                max_length=min(2 * length + 10, limit),
            )
        return self.tokenizer.decode(output[0], skip_special_tokens=True).strip()
