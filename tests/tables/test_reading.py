import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import random
import subprocess
import sys
import tracemalloc
import warnings
import zipfile

import openpyxl
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metacl.errors import InputError, MetaclWarning
from metacl.labels.spelling import warn_of_similar_labels
from metacl.tables import (
    ReadOptions,
    open_table,
    read_labelled,
    spreadsheet_safe,
)
from metacl.tables.limits import ROW

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")

CLEAN = "text,label\nmy card,card\ncafé bill,fee\n"
ROWS = [["my card", "card"], ["café bill", "fee"]]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]
COLUMNS = {"text": ["my card", "café bill"], "label": ["card", "fee"]}
EXPECTED = (COLUMNS["text"], COLUMNS["label"])


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"  # whatever the format: the extension must not matter
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def xlsx(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def cells(path, required=("text",)):
    return [row.cells for row in open_table(path, [required])]


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "unusual sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "titles": "[Draft] tickets\nExported,today\n\n" + CLEAN,
    "fenced": f"```csv\n{CLEAN}```\n",
    "empty rows": "\ntext,label\n\nmy card,card\n \ncafé bill,fee\n\n",
    "empty columns": ",text,,label,\n,my card,,card,\n,café bill,,fee,,,\n",
    "joined files": "text,label\nmy card,card\n\ufeffText,Label\ncafé bill,fee\n",
    "spaced": '"text", "label"\n"my card", "card"\n"café bill", "fee"\n',
    "json lines": json_lines(RECORDS).replace("\n", "\r\n\n"),
    "json list": json.dumps(RECORDS, indent=1),
    "json columns": json.dumps(COLUMNS),
    "json from pandas": json.dumps({k: dict(enumerate(v)) for k, v in COLUMNS.items()}),
    "json wrapped": json.dumps({"version": 1, "data": RECORDS}, indent=1),
    "xlsx": xlsx([], [["Notes"]], [[], [None, "Title"], *([None, *r] for r in [COLUMNS, *ROWS])]),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_form_gives_the_clean_table(saved, name):
    path = saved(SAME_TABLE[name])
    assert open_table(path, [["text", "label"]]).columns == ["text", "label"]
    assert cells(path, ["text", "label"]) == ROWS
    assert read_labelled(path) == EXPECTED


def zipped(content, names=("data/table.csv", "__MACOSX/._table.csv")):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pyarrow.compress(content, "zstd", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("name", ["clean", "utf-16", "json lines", "json list", "xlsx"])
def test_a_compressed_file_gives_the_clean_table(saved, name, packer):
    content = saved(SAME_TABLE[name]).read_bytes()
    assert read_labelled(saved(PACKERS[packer](content))) == EXPECTED


REFUSED = {
    **{f"cut {k}": (pack(CLEAN.encode())[:-9], "damaged") for k, pack in PACKERS.items()},
    "tar": (bytes(257) + b"ustar\0" + bytes(999), "an archive; unpack it"),
    "cut parquet": (b"PAR1\x15\x04" + bytes(99), "not readable Parquet"),
    "json list label": ('{"text": "a", "label": ["x", "y"]}', "record 1.*multi-label"),
    "printed list label": ("text,label\na,x\nb,\"['x', 'y']\"\n", "line 3.*multi-label"),
    "two in a zip": (zipped(CLEAN, ["a.csv", "b.csv"]), "one table.*'a.csv', 'b.csv'"),
    "empty": ("", "empty"),
    "blank": ("\n \n", "empty"),
    "binary": (random.Random(0).randbytes(3000), "binary"),
    "header only": ("text,label\n", "no row has both"),
    "missing column": ("Title\nbody;tag\x1b\na;b\nc;d\n", r"line 2.*'body', 'tag\\x1b'.*--text-c"),
    "one missing": ("text;tag\na, b, c;d\n", "no column 'label'; found 'text', 'tag'"),
    "missing key": ('[{"text": "a"}]', "no column 'label'; found 'text'"),
    "twin columns": ("text,text,label\na,b,c\n", "2 columns could be 'text'"),
    "long row": ("text,label\na,x\nb, c,y\n", "line 3: 3 cells under a header of 2"),
    "open quote": ('text,label\n"a\nb",x\n"c,y\nd,z\n', "line 4: a quote is not closed"),
    "open quote before another": ('text,label\n"a,x\n"b",y\n', "line 2: a quote"),
    "late bad byte": ((CLEAN * 9000).encode() + b"\xff,x\n", "line 27001.*--encoding"),
    "cut utf-16": (CLEAN.encode("utf-16")[:-1], "--encoding"),
    "bad json line": (json_lines(RECORDS) + '{"text": \n', "line 3: not valid JSON"),
    "fenced json": (f"```json\n{json.dumps(RECORDS, indent=1)}\n```", "line 1: not valid JSON"),
    "not an object": (json_lines([*RECORDS, [1]]), "line 3: not a JSON object"),
    "twin keys": ('{"text": "a", "text": "b"}', "'text' twice"),
    "uneven columns": ('{"text": ["a"], "label": []}', "differ in length"),
    "mixed columns": ('{"text": ["a"], "label": ["b"], "n": 1}', "some columns are lists"),
    "very deep": ("[" * 100_000, "nested deeper"),
    "deep": ('{"text": "a", "label": ' + "[" * 101 + "]" * 101 + "}", "nested deeper"),
    "cut xlsx": (SAME_TABLE["xlsx"][:900], "damaged or cut short"),
    "no such sheet": (xlsx([["body", "tag"]]), "found 'body', 'tag'"),
    "long line": ("text,label\n" + "a" * ROW.bound, "line 2.*limit"),
    "long cell": ('text,label\n"' + ("a" * 999_999 + "\n") * 11, "line 2.*limit"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_fault_is_one_line_with_the_file_and_the_cause(saved, name):
    content, cause = REFUSED[name]
    path = saved(content)
    with pytest.raises(InputError, match=cause) as raised:
        read_labelled(path)
    assert str(raised.value).startswith(str(path))
    assert str(raised.value).isprintable()


def test_what_is_not_a_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_labelled(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="a folder with no files"):
        read_labelled(tmp_path)


def test_columns_match_loosely_and_an_exact_name_wins(saved):
    table = open_table(saved("LABEL ,Text,text,Id,ID\nx,a,b,1,2\n"), [["text", "label"]])
    assert table.columns == ["LABEL ", "Text", "text", "Id", "ID"]
    assert [table.index("label"), table.index("text"), table.find("note")] == [0, 2, None]
    with pytest.raises(InputError, match="'Id', 'ID'"):
        table.find("id")


def test_rows_keep_their_lines_and_every_column(saved):
    table = open_table(saved(',text,note\n0,"a\nb",x\n1,,y\n2,c\n'), [["text"]])
    assert table.columns == ["", "text", "note"]
    assert list(table) == [(2, ["0", "a\nb", "x"]), (4, ["1", "", "y"]), (5, ["2", "c", ""])]


def test_a_single_column_is_never_cut_and_keeps_its_blank_lines(saved):
    path = saved('text\na, b; c\n\n"d,\ne"\nSay "hi"\ntext\n""\n\n\n')
    with pytest.warns(MetaclWarning, match="line 4: a quote opens here and closes on line 5"):
        assert cells(path) == [["a, b; c"], [""], ["d,\ne"], ['Say "hi"'], ["text"], [""]]
    table = open_table(saved(xlsx([[], [], ["text"], ["a"], [], ["b"]])), [["text"]])
    assert list(table) == [(4, ["a"]), (5, [""]), (6, ["b"])]


def test_a_column_name_inside_a_text_does_not_choose_the_separator(saved):
    assert cells(saved("id;text\n1;call, text, write\n")) == [["1", "call, text, write"]]


def test_a_value_taken_for_the_header_is_not_silent(saved):
    with pytest.warns(MetaclWarning, match="line 3 was taken as the header"):
        open_table(saved("body,kind\na,call\nb,text\nc,call\n"), [["text"]])


def test_a_stray_quote_in_a_tsv_is_text_or_is_named(saved):
    def read(*texts):
        return read_labelled(saved("text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts)))[0]

    assert read('5" nail', 'say "hi"') == ['5" nail', 'say "hi"']
    assert read('"Hi" there', "plain", '"A" or "B"') == ['"Hi" there', "plain", '"A" or "B"']
    assert cells(saved('text\n"Hi," she said\nplain\n')) == [['"Hi," she said'], ["plain"]]
    for unclosed in (["plain", '"Hi there'], ["plain", '"Hi there', 'say "hi"']):
        with pytest.raises(InputError, match=r"line 3: a quote is not closed.*put the whole cell"):
            read(*unclosed)
    with pytest.warns(MetaclWarning, match="line 2: a quote opens here and closes on line 4"):
        read('"open', "plain", 'shut"')


def test_rows_between_stray_quotes_in_a_csv_are_named_and_a_letter_is_not(saved):
    with pytest.warns(MetaclWarning, match="line 2: a quote opens here and closes on line 4"):
        read_labelled(saved('text,label\n"one,x\ntwo,y\nthree",z\n'))
    with pytest.warns(MetaclWarning, match="line 2: a quote opens here and closes on line 4"):
        read_labelled(saved('text,label\n"one,x\nnot labelled,\nthree",z\n'))
    letter = "Hi Ann,\nyes, please\nthanks"
    assert read_labelled(saved(f'text,label\n"{letter}",z\n')) == ([letter], ["z"])


def test_a_row_of_empty_cells_is_a_row_but_no_example(saved):
    for content in [
        "text,label\na,x\n,\n\nb,y\n",
        xlsx([list(COLUMNS), ["a", "x"], [], ["b", "y"]]),
    ]:
        assert cells(saved(content)) == [["a", "x"], ["", ""], ["b", "y"]]
        assert read_labelled(saved(content)) == (["a", "b"], ["x", "y"])


def test_several_text_columns_are_joined(saved):
    path = saved("Body,label,Subject\nb,x,s\n,y,t\nc ,z,\n")
    assert read_labelled(path, ReadOptions(["subject", "body"])) == (
        ["s\nb", "t", "c"],
        ["x", "y", "z"],
    )


def test_labels_that_look_the_same_are_one_class(saved):
    spellings = ["card lost", "card  lost", "card\xa0lost", " card lost\u200b"]
    path = saved("text,label\n" + "".join(f"a,{label}\n" for label in spellings))
    assert read_labelled(path)[1] == ["card lost"] * 4


def test_labels_that_are_almost_alike_are_named():
    warn_of_similar_labels(["1", "-1", "1.1", "1.10", "C", "C++", "+", "-", 1])
    warn_of_similar_labels(["a", "new"], known=["a", "A"])
    for old, new in [("track_delivery", "Track Delivery"), ("2", "2.0"), ("fee", "fee.")]:
        with pytest.warns(MetaclWarning, match=f"'{old}', '{new}'"):
            warn_of_similar_labels([new], known=[old])


def test_a_list_of_one_label_is_that_label(saved):
    records = [{"text": "a", "label": label} for label in (["x"], "['y']", [7], "(0, 10]")]
    assert read_labelled(saved(json_lines(records)))[1] == ["x", "y", "7", "(0, 10]"]


def test_json_keeps_late_keys_and_nested_values(saved):
    path = saved('{"text": "a\\ud83d"}\n{"text": null, "more": {"n": [1, true]}}\n{"text": NaN}')
    assert cells(path) == [["a\ufffd", ""], ["", '{"n": [1, true]}'], ["", ""]]
    assert cells(saved('{"text": "a", "spans": [{}]}')) == [["a", "[{}]"]]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Où est ma carte ? Elle a été volée, déjà remplacée à côté"),
        ("cp1251", "Где моя карта? Я потерял её вчера вечером в магазине"),
        ("shift_jis", "カードをなくしました。再発行をお願いします"),
    ],
)
def test_a_legacy_encoding_is_found(saved, encoding, text):
    content = "text,label\n" + "a plain and simple line,x\n" * 20 + f'"{text}",y\n' * 30
    with pytest.warns(MetaclWarning, match="--encoding"):
        assert read_labelled(saved(content.encode(encoding)))[0][-1] == text
    assert read_labelled(saved(content))[0][-1] == text


@pytest.mark.parametrize("lines", [8332, 8333, 17_000])
def test_the_first_accent_may_come_late(saved, lines):
    text = "Où est ma carte ? Elle a été volée à côté du café"
    content = "text,label\n" + "a plain simple line,low\n" * lines + f"{text},y\n"
    with pytest.warns(MetaclWarning, match="--encoding"):
        assert read_labelled(saved(content.encode("latin-1")))[0][-1] == text
    assert read_labelled(saved(content))[0][-1] == text


def test_a_named_encoding_overrides(saved):
    path = saved(CLEAN.encode("mac_roman"))
    assert read_labelled(path, ReadOptions(encoding="mac_roman")) == EXPECTED
    with pytest.raises(InputError, match="line 3: not utf-8"):
        read_labelled(path, ReadOptions(encoding="utf-8"))
    with pytest.raises(InputError, match="unknown --encoding 'nope'"):
        read_labelled(path, ReadOptions(encoding="nope"))


def test_labels_stay_as_typed(saved):
    typed = ["NA", "None", "null", "007", "1.0"]
    assert read_labelled(saved("text,label\n" + "".join(f"a,{x}\n" for x in typed)))[1] == typed
    spelled = ["1.0", "1.5", "3", "true"]
    lines = "".join(f'{{"text": "a", "label": {x}}}\n' for x in spelled)
    assert read_labelled(saved(lines))[1] == spelled
    values = [3, 2.5, "007", True, datetime.date(2024, 1, 2)]
    sheet = xlsx([list(COLUMNS), *(["a", value] for value in values)])
    assert read_labelled(saved(sheet))[1] == ["3", "2.5", "007", "TRUE", "2024-01-02"]


def test_incomplete_rows_are_counted_in_one_warning(saved):
    with pytest.warns(MetaclWarning, match="2 rows .* line 3") as caught:
        assert read_labelled(saved("text,label\n a , x \n ,y\nb\n")) == (["a"], ["x"])
    assert len(caught) == 1


def test_normal_forms_merge_and_cases_do_not(saved):
    with pytest.warns(MetaclWarning, match="'café', 'Café'"):
        _, labels = read_labelled(saved("text,label\na,café\nb,cafe\u0301\nc,Café\n"))
    assert labels == ["café", "café", "Café"]


def test_a_very_long_text_is_read_whole(saved):
    text = " ".join(["word"] * 50_000)
    assert read_labelled(saved(f"text,label\n{text},x\nb,y\n"))[0] == [text, "b"]


@pytest.mark.parametrize("line", ["{}\tx\n", '{{"text": "{}"}}\n'])
def test_lines_stream(saved, line):
    path = saved(line.format("text") + line.format("word " * 400) * 4000)
    open_table(path, [["text"]])  # chardet loads its models once
    tracemalloc.start()
    count = sum(1 for _ in open_table(path, [["text"]]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count >= 4000
    assert peak < path.stat().st_size / 4


def test_tables_import_no_large_library_until_a_format_needs_it():
    large = {"pandas", "torch", "sklearn", "pyarrow", "openpyxl", "xlsxwriter"}
    check = f"import sys, metacl.tables.class_lists; assert not {large} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "-", "-1\n"])
def test_formulas_become_text(cell):
    assert spreadsheet_safe(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["", "a=b", "-1", "+3.5", "-.5", "-1e-3", "-0,5"])
def test_numbers_and_plain_text_stay(cell):
    assert spreadsheet_safe(cell) == cell


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    texts=st.lists(st.text("ab é語,;|\t\"'\r\n{[\\", max_size=8), min_size=1, max_size=5),
    form=st.sampled_from([",", ";", "\t", "|", "lines", "document"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, texts, form, encoding):
    records = [{"id": str(i), "text": text, "label": "x"} for i, text in enumerate(texts)]
    path = tmp_path_factory.getbasetemp() / "round-trip"
    with path.open("w", encoding=encoding, newline="") as file:
        if form == "lines":
            file.write(json_lines(records))
        elif form == "document":
            json.dump(records, file, ensure_ascii=False)
        else:
            writer = csv.DictWriter(file, list(records[0]), delimiter=form)
            writer.writeheader()
            writer.writerows(r | {"text": spreadsheet_safe(r["text"])} for r in records)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*a quote opens here")
        assert cells(path) == [list(record.values()) for record in records]
