"""A corpus's texts and their augmented variants."""

import zlib

import numpy as np

from metacl.augment import Augmenter
from metacl.data.corpus import Corpus
from metacl.episodes.randomness import Randomness
from metacl.errors import InputError
from metacl.text import spans_of


class TextPool:
    """Each text and, for each augmentation temperature, `variants` fixed augmented forms of it.

    A draw is uniform over a text's forms, so the default gives 4 augmented texts to 1 original.
    Variants are made when first drawn, and depend only on the seed, the text and the augmentation
    temperature.
    """

    def __init__(
        self, corpus: Corpus, augmenter: Augmenter | None = None, variants: int = 4, seed: int = 0
    ) -> None:
        self.augmenter = augmenter
        self.variants = variants
        self.seed = seed
        self._originals = np.fromiter(corpus.texts, dtype=object, count=len(corpus))
        self._made: dict[tuple[float, int, int], str] = {}

    def texts(self, rows: np.ndarray, temperature: float, random: Randomness) -> list:
        """Rows [tasks, N] -> a list of N texts for each task."""
        texts = self._originals[rows]
        if temperature and self.augmenter:
            forms = random.below(self.variants + 1, rows.shape[1])
            noisy = forms > 0
            keys = zip(rows[noisy].tolist(), forms[noisy].tolist(), strict=True)
            made = (self._variant(temperature, row, form) for row, form in keys)
            texts[noisy] = np.fromiter(made, dtype=object)
        return texts.tolist()

    def _variant(self, temperature: float, row: int, form: int) -> str:
        key = temperature, row, form
        if key not in self._made:
            assert self.augmenter is not None
            original = self._originals[row]
            seed = zlib.crc32(ascii((self.seed, temperature, form, str(original))).encode())
            variant = self.augmenter(original, temperature, seed)
            if not isinstance(variant, str) or len(spans_of(variant)) != len(spans_of(original)):
                raise InputError("an augmenter must return a text, with its entity spans if any")
            self._made[key] = variant
        return self._made[key]
