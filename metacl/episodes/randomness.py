"""Random numbers for a run of episodes, in which each episode's depend only on its number."""

import math

import numpy as np

# The odd number nearest 2^128 over the golden ratio. Its multiples lie far apart in PCG's cycle.
_STRIDE = 0x9E3779B97F4A7C15F39CC0605CEDC835
_CYCLE = 2**128
_MANY = 1_000_000_007  # more than any width, so each call and width has its own stream


class Randomness:
    """The random choices of `count` consecutive episodes, from the episode numbered `first`.

    Each call reads a stream of its own, where every episode takes equally many numbers. So an
    episode's place in the stream is known without drawing those before it, and many are drawn in
    one array operation. Every array that is given or returned has one row for each episode.
    """

    def __init__(self, seed: int, first: int, count: int) -> None:
        self.first, self.count = first, count
        self._generator = np.random.Generator(np.random.PCG64DXSM(seed))
        self._calls = self._position = 0

    def uniform(self, *shape: int) -> np.ndarray:
        """[count, *shape] numbers in [0, 1)."""
        self._calls += 1
        width = math.prod(shape)
        stream = self._calls * _MANY + width
        start = stream * _STRIDE + self.first * width
        self._generator.bit_generator.advance((start - self._position) % _CYCLE)  # type: ignore[attr-defined]
        self._position = start + self.count * width
        return self._generator.random((self.count, *shape))

    def below(self, limits: np.ndarray | int, *shape: int) -> np.ndarray:
        """[count, *shape] whole numbers below `limits`, which broadcasts to that shape."""
        return (self.uniform(*shape) * limits).astype(np.int64)

    def permutation(self, size: int) -> np.ndarray:
        """[count, size] the numbers below `size`, in random order."""
        return self.uniform(size).argsort(1)

    def distinct(self, limits: np.ndarray, size: int) -> np.ndarray:
        """[count, ...] -> [count, ..., size] distinct numbers below each limit, in random order.

        Each pick is a position among the numbers that earlier picks have left, so the cost does
        not depend on the limits.
        """
        left = limits[..., None] - np.arange(size)
        picks = np.moveaxis(self.below(left, *left.shape[1:]), -1, 0).copy()
        for earlier in reversed(range(size - 1)):
            later = picks[earlier + 1 :]
            later += later >= picks[earlier]
        return np.moveaxis(picks, 0, -1)
