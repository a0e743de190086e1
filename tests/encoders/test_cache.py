import numpy as np

from metacl.encoders.frozen import EmbeddingCache
from tests.store.forking import FORK, exit_code


def test_two_processes_share_a_cache(tmp_path):
    def write(first):
        both_ready.wait()
        for number in range(first, first + 100):
            cache.write({str(number): np.full(4, number, "f4")})
            assert cache.read([str(number)])

    cache, both_ready = EmbeddingCache(tmp_path / "cache.sqlite"), FORK.Barrier(2)
    writers = [FORK.Process(target=write, args=[first]) for first in (0, 50)]
    for writer in writers:
        writer.start()
    assert list(map(exit_code, writers)) == [0, 0]
    found = cache.read([str(number) for number in range(150)])
    assert [vector[0] for vector in found.values()] == list(range(150))
