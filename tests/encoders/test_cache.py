import subprocess
import sys

from metacl.encoders.frozen import EmbeddingCache

WRITER = """
import pathlib, sys, numpy
from metacl.encoders.frozen import EmbeddingCache

cache, first = EmbeddingCache(pathlib.Path(sys.argv[1])), int(sys.argv[2])
print("ready", flush=True)
sys.stdin.read()
for number in range(first, first + 100):
    cache.write({str(number): numpy.full(4, number, "f4")})
    assert cache.read([str(number)])
"""


def test_two_processes_share_a_cache(tmp_path):
    path, pipes = tmp_path / "cache.sqlite", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, path, n], **pipes) for n in ("0", "50")
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0]
    found = EmbeddingCache(path).read([str(number) for number in range(150)])
    assert [vector[0] for vector in found.values()] == list(range(150))
