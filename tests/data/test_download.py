import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from metacl.data import load_vectors, vectors
from metacl.data.datasets import dbpedia, triplet_sets
from metacl.data.datasets.download import PublicFile, fetch
from metacl.errors import InputError


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A server on loopback: its folder, its address and the paths that it was asked for."""
    monkeypatch.delenv("METACL_DATA", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    folder, asked = tmp_path / "published", []
    folder.mkdir()
    (folder / "a.txt").write_text("content")

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, destination):
            """The connection drops once for each file named `drop...` in the folder."""
            if drop := next(folder.glob("drop*"), None):
                drop.unlink()
            destination.write(source.read(3 if drop else -1))

        def log_message(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def published(address, content=b"content"):
    return PublicFile("set/a.txt", f"{address}/a.txt", hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize("has_checksum", [True, False])
def test_a_file_is_downloaded_once_and_again_if_damaged(publisher, capsys, has_checksum):
    _, address, asked = publisher
    file = published(address) if has_checksum else PublicFile("set/a.txt", f"{address}/a.txt")
    path = fetch(file, None)
    assert "100%" in capsys.readouterr().err
    assert fetch(file, None).read_text() == "content"
    assert len(asked) == 1
    path.write_text("damaged")
    assert fetch(file, None).read_text() == "content"


def test_the_data_folder_comes_first(publisher, tmp_path, monkeypatch):
    _, address, asked = publisher
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.txt").write_text("mine")
    assert fetch(published(address), tmp_path).read_text() == "mine"
    monkeypatch.setenv("METACL_DATA", str(tmp_path))
    assert fetch(published(address), None).read_text() == "mine"
    assert not asked


def test_a_failed_download_says_what_to_do_and_leaves_nothing(publisher, tmp_path):
    _, address, _ = publisher
    with pytest.raises(InputError, match=r"checksum.*--data-dir"):
        fetch(published(address, b"other"), None)
    with pytest.raises(InputError, match=r"cannot download.*--data-dir"):
        fetch(PublicFile("set/a.txt", f"{address}/gone"), None)
    assert not list((tmp_path / "cache").rglob("a.txt"))


def test_a_dropped_connection_is_retried_and_a_missing_file_is_not(publisher, monkeypatch):
    folder, address, asked = publisher
    monkeypatch.setattr("time.sleep", lambda _: None)
    for number in range(6):
        (folder / f"drop{number}").touch()
    with pytest.raises(InputError, match="cannot download"):
        fetch(PublicFile("set/a.txt", f"{address}/a.txt"), None)
    assert fetch(PublicFile("set/a.txt", f"{address}/a.txt"), None).read_text() == "content"
    assert len(asked) == 7
    monkeypatch.setattr("time.sleep", pytest.fail)
    with pytest.raises(InputError, match="status 404"):
        fetch(PublicFile("set/b.txt", f"{address}/gone"), None)


@pytest.mark.parametrize("page", ["\n<!DOCTYPE html><html>Sign in</html>", "Access denied", ""])
def test_a_proxys_page_is_not_cached(publisher, tmp_path, page):
    folder, address, _ = publisher
    file = PublicFile("set/a.json", f"{address}/a.json")
    (folder / "a.json").write_text(page)
    with pytest.raises(InputError, match="a proxy's web page"):
        fetch(file, None)
    (folder / "a.json").write_text("{}")
    assert fetch(file, None).read_text() == "{}"

    # The first release would have kept the page, with its checksum.
    (tmp_path / "cache/downloads/set/a.json").write_bytes(page.encode())
    checksum = hashlib.sha256(page.encode()).hexdigest()
    (tmp_path / "cache/downloads/set/a.json.sha256").write_text(checksum)
    assert fetch(file, None).read_text() == "{}"


def test_the_publishers_archives_are_read_without_unpacking(publisher, tmp_path, monkeypatch):
    folder, address, _ = publisher
    source = tmp_path / "source"
    (source / "dbpedia_csv").mkdir(parents=True)
    (source / "glove.6B.50d.txt").write_text("the 1 2\n")
    (source / "dbpedia_csv/classes.txt").write_text("Company\nNaturalPlace\n")
    (source / "dbpedia_csv/train.csv").write_text('2,"Wye"," A ""long"" river."\n')
    (source / "data/covidclu").mkdir(parents=True)
    (source / "data/covidclu/test.txt").write_text("7\tis it airborne\n")
    for kind in ("zip", "gztar"):
        shutil.make_archive(folder / "all", kind, source, "dbpedia_csv" if kind == "gztar" else ".")
    monkeypatch.setattr(vectors, "ARCHIVE", PublicFile("g.zip", f"{address}/all.zip"))
    monkeypatch.setattr(dbpedia, "ARCHIVE", PublicFile("d.tgz", f"{address}/all.tar.gz"))
    monkeypatch.setattr(triplet_sets, "ARCHIVE", PublicFile("t.zip", f"{address}/all.zip"))
    assert list(triplet_sets.load_triplet_set("covid", "test")) == [("is it airborne", "7")]
    assert load_vectors().itos == ["the"]
    corpus = dbpedia.load_dbpedia()
    assert list(corpus) == [('Wye  A "long" river.', "NaturalPlace")]
    assert corpus.descriptions == {"NaturalPlace": "natural place"}
