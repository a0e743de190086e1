"""Parquet, pipes, plain lines, folders, and the columns that a model remembers."""

import gzip
import io
import json
import os
import sys

import pyarrow
import pyarrow.parquet
import pytest

from metacl.data.files import read_corpus
from metacl.errors import InputError, MetaclWarning
from metacl.tables import ReadOptions, open_texts, read_labelled

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")

CLEAN = b"text,label\na,x\nb,y\n"
EXPECTED = (["a", "b"], ["x", "y"])


@pytest.fixture
def piped(monkeypatch):
    def pipe(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return "-"

    return pipe


def parquet(columns, metadata=None):
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), buffer := io.BytesIO())
    return buffer.getvalue()


def texts(table):
    return [table.text_reader()(row.cells) for row in table]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_takes_any_format(piped, pack):
    for content in (CLEAN, parquet({"text": ["a", "b"], "label": ["x", "y"]})):
        assert read_labelled(piped(pack(content))) == EXPECTED
    sentence = {"tokens": ["a", "b"], "h": ["", "", [[0]]], "t": ["", "", [[1]]]}
    assert read_corpus(piped(pack(json.dumps({"P1": [sentence]}).encode()))).has_spans
    with pytest.raises(InputError, match="standard input: the file is empty"):
        read_corpus(piped(pack(b"")))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /dev/fd")
def test_a_pipe_with_a_name_is_read():
    reader, writer = os.pipe()
    os.write(writer, CLEAN)
    os.close(writer)
    assert list(read_corpus(f"/dev/fd/{reader}")) == [("a", "x"), ("b", "y")]
    os.close(reader)


def test_parquet_values_are_spelled_plainly(piped):
    columns = {
        "text": pyarrow.array(["a", None]).dictionary_encode(),
        "score": pyarrow.array([0.1, float("nan")], pyarrow.float32()),
        "label": [2.0, None],
        "tags": [["x"], []],
    }
    rows = [row.cells for row in open_texts(piped(parquet(columns)))]
    assert rows == [["a", "0.1", "2", '["x"]'], ["", "", "", "[]"]]


def test_a_class_label_column_keeps_its_names(tmp_path):
    from datasets import ClassLabel, Dataset

    data = Dataset.from_dict({"text": ["a", "b", "c"], "label": [1, 0, -1]})
    data.cast_column("label", ClassLabel(names=["y", "x"])).to_parquet(tmp_path / "train.parquet")
    with pytest.warns(MetaclWarning, match="1 row with no text or no label, starting at row 3"):
        assert read_labelled(tmp_path / "train.parquet") == EXPECTED


@pytest.mark.parametrize(
    "lines",
    [
        ["where is my card"],
        ['"Hello there', "", "a, b; c\td", 'my screen is 15"'],
        ["Hi, where has my card gone", "Hello, I lost it"],
        ["call, text, or write", "no commas", "none here"],
    ],
)
def test_plain_lines_are_a_text_each(piped, lines):
    assert texts(open_texts(piped("\r\n".join([*lines, "", " "]).encode()))) == lines


def test_a_table_with_other_columns_is_not_taken_for_lines(piped, tmp_path):
    assert texts(open_texts(piped(b"text\na\n"))) == ["a"]
    tables = [b"id, body\n1, a\n", b"id,What went wrong\n1,a\n", b"x\tno header here\ny\ta, b\n"]
    for content in tables:
        with pytest.raises(InputError, match="no column 'text'"):
            open_texts(piped(content))
    with pytest.raises(InputError, match="no column 'body'"):
        open_texts(piped(b"one\ntwo\n"), ReadOptions("body"))
    (tmp_path / "a.csv").write_text("body\none\n")
    with pytest.raises(InputError, match=r"found 'body'.*\.txt"):
        open_texts(tmp_path / "a.csv")


def test_a_folder_for_each_class(tmp_path):
    files = {"x/1.txt": "a\n", "x/2": "b\nc", "y/1.txt": "é", "y/.DS_Store": "?", ".git/HEAD": "?"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode("utf-16" if text == "é" else "utf-8"))
    assert list(read_corpus(tmp_path)) == [("a", "x"), ("b\nc", "x"), ("é", "y")]
    assert [row.cells for row in open_texts(tmp_path / "y")] == [["1.txt", "é", ""]]
    with pytest.raises(InputError, match="a folder of its own"):
        read_corpus(tmp_path / "y")
    (tmp_path / "y" / "z").mkdir()
    (tmp_path / "y" / "z" / "3.txt").write_text("d")
    with pytest.warns(MetaclWarning, match="only top folders are classes"):
        read_corpus(tmp_path)
    (tmp_path / "y" / "all.csv").write_bytes(CLEAN)
    with pytest.raises(InputError, match="pass that file itself"):
        read_corpus(tmp_path)


def test_a_model_reads_its_own_columns_or_else_the_text_column(piped):
    def read(content, given=None):
        return texts(
            open_texts(piped(content), ReadOptions(given, model_columns=["subject", "body"]))
        )

    assert read(b"text,subject,body\na,b,c\n") == ["b\nc"]
    assert read(b"text,subject,body\na,b,c\n", ["body"]) == ["c"]
    assert read(b"id,text\n1,a\n") == read(b"a\n") == ["a"]
    with pytest.raises(InputError, match="no column 'body'"):
        read(b"id,subject\n1,a\n")
