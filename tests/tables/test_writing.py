import datetime
import json
import os

import openpyxl
import pandas
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacl.errors import InputError, MetaclWarning
from metacl.tables import TypedCell, check_output, open_table, write_table
from metacl.tables.formats import parquet, xlsx

HEADER = ["id", "text", "=note"]
TEXTS = ["=1+1", "'=1", "+", "@shop hi", "-1", "'tis", 'a,"b"\n\tc', "é語\x1b", "007", "_x0041_"]
FORMATS = ["csv", "tsv", "jsonl", "json", "xlsx", "parquet"]


def read_back(path):
    table = open_table(path, [["text"]])
    return [table.columns, *(row.cells for row in table)]


@pytest.mark.parametrize("packing", ["", ".gz", ".bz2", ".xz", ".zst", ".zip"])
@pytest.mark.parametrize("form", FORMATS)
def test_what_is_written_is_read_back_as_it_was_meant(tmp_path, form, packing):
    rows = [HEADER, *([str(number), text, ""] for number, text in enumerate(TEXTS))]
    write_table(path := tmp_path / f"out.{form}{packing}", rows)
    assert read_back(path) == rows


@given(st.lists(st.text("'=+-@\t1a", max_size=4), max_size=4))
def test_the_apostrophe_that_guards_a_formula_is_always_undone(tmp_path_factory, texts):
    rows = [["id", "text"], *(["1", text] for text in texts)]
    write_table(path := tmp_path_factory.getbasetemp() / "guarded.csv", rows)
    assert read_back(path) == rows


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.CSV.GZ", pandas.read_csv),
        ("a.zip", pandas.read_csv),
        ("a.tsv.xz", pandas.read_table),
        ("a.jsonl", lambda path: pandas.read_json(path, lines=True)),
        ("a.json", pandas.read_json),
        ("a.xlsx", lambda path: pandas.read_excel(path, engine="openpyxl")),
        ("a.parquet", pandas.read_parquet),
    ],
)
def test_pandas_reads_what_the_name_says(tmp_path, name, read):
    write_table(tmp_path / name, [["text", "n", "share"], ["é", 3, TypedCell("0.2500", 0.25)]])
    assert read(tmp_path / name).to_dict("records") == [{"text": "é", "n": 3, "share": 0.25}]


def test_a_spreadsheet_holds_no_formula_and_rounds_no_id(tmp_path):
    texts = ["=1+1", "{=A1}", "https://example.com", "<r><t>a</t></r>"]
    write_table(tmp_path / "a.xlsx", [[*texts, 10**17 + 1]])
    (row,) = openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_rows()
    assert [cell.value.strip() for cell in row] == [*texts, "100000000000000001"]
    assert {cell.data_type for cell in row} == {"s"}


def test_a_spreadsheets_limits_are_not_silent(tmp_path, monkeypatch):
    with pytest.warns(MetaclWarning, match="1 cell.*32,767"):
        write_table(tmp_path / "a.xlsx", [["text"], ["a" * 40_000]])
    monkeypatch.setattr(xlsx, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="at most 2 rows"):
        write_table(tmp_path / "b.xlsx", [["text"], ["a"], ["b"]])
    assert not list(tmp_path.glob("*b.xlsx*"))


def test_values_keep_their_types_from_file_to_file(tmp_path):
    records = [{"id": 1, "text": "a", "tags": ["x"], "ok": True, "none": None}]
    (tmp_path / "a.json").write_text(json.dumps(records))
    for before, after in [("a.json", "b.parquet"), ("b.parquet", "c.json")]:
        write_table(tmp_path / after, read_back(tmp_path / before))
    assert json.loads((tmp_path / "c.json").read_text()) == records


def test_a_parquet_column_takes_the_type_that_fits_all_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_IN_A_GROUP", 1)
    day = datetime.date(2024, 1, 2)
    write_table(tmp_path / "a.parquet", [["a", "a", "b", "c"], ["", 1, 1, day], [2, 0.5, "x", ""]])
    expected = {"a": [None, 2], "a_2": [1.0, 0.5], "b": ["1", "x"], "c": [day, None]}
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pydict() == expected


def test_a_dash_is_standard_output(capsysbinary):
    write_table("-", [["text", "labels"], ["é", ["a", "b"]]])
    assert capsysbinary.readouterr().out == "text,labels\r\né,a;b\r\n".encode()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /dev/fd")
def test_an_open_descriptor_is_appended_to(tmp_path):
    with (tmp_path / "all.csv").open("ab", buffering=0) as earlier:
        earlier.write(b"old\r\n")
        write_table(f"/dev/fd/{earlier.fileno()}", [["new"]])
    assert (tmp_path / "all.csv").read_bytes() == b"old\r\nnew\r\n"


def test_an_output_is_refused_before_anything_is_lost(tmp_path):
    with pytest.raises(InputError, match=r"should end in \.csv"):
        check_output(tmp_path / "a.xls.gz")


def test_a_cells_limit_counts_an_emoji_twice(tmp_path):
    with pytest.warns(MetaclWarning, match="1 cell.*32,767"):
        write_table(tmp_path / "a.xlsx", [["text"], ["😀" * 20_000]])
    assert read_back(tmp_path / "a.xlsx")[1] == ["😀" * 16_383]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /dev/fd")
def test_a_terminal_gets_no_escape_codes():
    screen, terminal = os.openpty()
    write_table(f"/dev/fd/{terminal}", [["\x1b[2Jtext"]])
    assert os.read(screen, 100).rstrip() == rb"\x1b[2Jtext"
    os.close(screen)
    os.close(terminal)
