"""Small files that would unpack to far more than they hold, and very wide ones."""

import gzip
import io
import json
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from metacl.errors import InputError
from metacl.labels import OneLabel
from metacl.tables import ReadOptions, limits, open_texts, read_labelled, read_rows, write_table

STREAMED = ReadOptions(streamed=True)


def repeated(start, unit, megabytes):
    """A gzip file may be several joined, so this one is quick to make."""
    return gzip.compress(start) + gzip.compress(unit * (10**6 // len(unit))) * megabytes


def ods(*rows):
    """Each row is how often it repeats, and its cells as (how often, text)."""
    body = ""
    for times, cells in [(1, [(1, "text"), (1, "label")]), *rows]:
        body += f'<table:table-row table:number-rows-repeated="{times}">'
        for width, text in cells:
            value = f'office:value-type="string" office:string-value="{text}"' if text else ""
            body += f'<table:table-cell table:number-columns-repeated="{width}" {value}/>'
        body += "</table:table-row>"
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<a><table:table table:name="s">{body}</table:table></a>')
    return buffer.getvalue()


def xlsx(far_cell):
    book = openpyxl.Workbook()
    book.active.append(["text", "label"])
    book.active[far_cell] = 1
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(text, rows, **others):
    column = pyarrow.DictionaryArray.from_arrays(np.zeros(rows, "int32"), [text])
    table = pyarrow.table({"text": column, "label": column, **others})
    pyarrow.parquet.write_table(table, buffer := io.BytesIO(), store_schema=False)
    return buffer.getvalue()


def long_list():
    return pyarrow.ListArray.from_arrays([0, 6 * 10**6], np.zeros(6 * 10**6, bool))


def header(columns):
    return b"text,label" + b"".join(b",c%d" % number for number in range(columns)) + b"\n"


TOO_LARGE = {
    "ods far cell": (lambda: ods((3000, [(1, "")]), (1, [(16000, ""), (1, "a")])), "stray cells"),
    "ods last row": (lambda: ods((10**6, [(1, "")]), (1, [(999, ""), (1, "a")])), "stray cells"),
    "ods repeated row": (lambda: ods((10**6, [(60, "a")])), "MB of memory"),
    "ods repeated text": (lambda: ods((10**6, [(2, "a" * 5000)])), "MB of memory"),
    "xlsx far cell": (lambda: xlsx("XFD3000"), "stray cells"),
    "xlsx last cell": (lambda: xlsx("XFD1048576"), "stray cells"),
    "json values": (lambda: repeated(b"[", b"{},", 12), "keys and values"),
    "json bytes": (lambda: repeated(b'[{"text": "', b"a", 4), "3,000,000 bytes"),
    "json keys": (lambda: json.dumps(dict.fromkeys(range(10**5))).encode(), "100,000 columns"),
    "lines": (lambda: repeated(b"text,label\n", b"a,b\n", 2000), "5,000,000 lines"),
    "separators": (lambda: repeated(b"text,label\n", b"," * 999 + b"\n", 400), "50,000,000 cells"),
    "columns": (lambda: header(10**6), "100,000 columns"),
    "short rows": (lambda: header(90_000) + b"a,b\n" * 1000, "50,000,000 cells"),
    "parquet rows": (lambda: parquet("a", 5 * 10**6), "5,000,000 rows"),
    "parquet repeated text": (lambda: parquet("a" * 5000, 10**6), "500,000,000 bytes"),
    "parquet list": (lambda: parquet("a", 1, long=long_list()), "10,000,000 characters"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_file_past_a_limit_is_refused_with_that_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr("metacl.tables.formats.isolation.MAX_MEMORY_BYTES", 200_000_000)
    if name == "json bytes":
        monkeypatch.setattr(limits, "JSON_BYTES", limits.JSON_BYTES._replace(bound=3_000_000))
    make, limit = TOO_LARGE[name]
    (tmp_path / "table").write_bytes(make())
    with pytest.raises(InputError, match=limit):
        read_labelled(tmp_path / "table")


def test_repeated_rows_and_a_sheets_empty_margins_are_read(tmp_path):
    (tmp_path / "a.ods").write_bytes(ods((2, [(2, "a"), (16000, "")]), (10**6, [(16384, "")])))
    assert read_labelled(tmp_path / "a.ods") == (["a", "a"], ["a", "a"])


def test_a_table_to_predict_may_be_of_any_length(tmp_path):
    (tmp_path / "a").write_bytes(repeated(b"text,label\n", b"a,b\n", 600))
    assert next(iter(open_texts(tmp_path / "a", STREAMED))).cells == ["a", "b"]


def test_a_pipe_and_a_folder_are_held_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BYTES", limits.BYTES._replace(bound=100))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\n" * 50)))
    (tmp_path / "x").mkdir()
    for name in "ab":
        (tmp_path / "x" / name).write_text("a" * 50)
    for place in ("-", tmp_path):
        with pytest.raises(InputError, match="the limit of 100 "):
            read_labelled(place)


def test_links_cannot_multiply_a_folder(tmp_path):
    (tmp_path / "x").mkdir()
    for name in "ab":
        (tmp_path / "x" / name).write_text(name)
    (tmp_path / "x" / "loop").symlink_to(tmp_path)
    assert read_labelled(tmp_path) == (["a", "b"], ["x", "x"])
    (tmp_path / "y").symlink_to(tmp_path / "x")
    with pytest.raises(InputError, match="lead to this folder twice"):
        read_labelled(tmp_path)


def test_many_columns_of_one_name_are_kept_apart(tmp_path):
    (tmp_path / "a.csv").write_text("text,n_3" + ",n" * 20_000 + "\na" + ",1" * 20_001)
    table = open_texts(tmp_path / "a.csv")
    write_table(tmp_path / "a.json", [table.columns, *(row.cells for row in table)])
    keys = list(json.loads((tmp_path / "a.json").read_text())[0])
    assert (keys[:5], len(keys)) == (["text", "n_3", "n", "n_2", "n_4"], 20_002)


def test_ids_are_not_taken_for_classes_unless_they_are_listed(tmp_path):
    from metacl import FewShotClassifier

    ids = [f"T-{number}" for number in range(15_000)]
    write_table(path := tmp_path / "a.csv", [["text", "label"], *(["a", id] for id in ids)])
    cause = "15,000 labels have one row each, such as 'T-0'"
    with pytest.raises(InputError, match=cause):
        read_rows(path)
    with pytest.raises(InputError, match=cause):
        FewShotClassifier("an encoder that is never loaded").fit(ids, ids)
    assert len(read_rows(path, space=OneLabel(tuple(ids)))) == 15_000
