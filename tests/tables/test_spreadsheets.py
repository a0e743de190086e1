import datetime

import openpyxl
import pytest

from metacl.errors import InputError, MetaclWarning
from metacl.tables import ReadOptions, open_table, read_labelled

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def months(path, hidden=()):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this book"])
    for name in ("Jan", "Feb"):
        sheet = book.create_sheet(name)
        sheet.append(["text", "label"])
        sheet.append([name, "x"])
        sheet.sheet_state = "hidden" if name in hidden else "visible"
    book.save(path)
    return path


def below_a_margin(rows):
    """A book whose table starts at C3, so that positions in the sheet and the table differ."""
    book = openpyxl.Workbook()
    for line, row in enumerate([["text", "label", "note"], *rows], 3):
        for column, value in enumerate(row, 3):
            book.active.cell(line, column, value)
    return book


def test_a_hidden_sheet_is_read_only_by_name(path):
    assert read_labelled(months(path, hidden=["Jan"]))[0] == ["Feb"]
    assert read_labelled(path, ReadOptions(sheet="jan"))[0] == ["Jan"]
    with pytest.raises(InputError, match=r"hidden sheet 'Jan'.*--sheet"):
        read_labelled(months(path, hidden=["Jan", "Feb"]))


def test_a_sheet_that_is_left_out_is_named(path):
    with pytest.warns(MetaclWarning, match="'Jan', and not 'Feb'.*--sheet"):
        assert read_labelled(months(path))[0] == ["Jan"]
    assert (
        read_labelled(path, ReadOptions(sheet="Feb"))[0]
        == read_labelled(path, ReadOptions(sheet="3"))[0]
        == ["Feb"]
    )
    with pytest.raises(InputError, match="no sheet 'Mar'; found 'Sheet', 'Jan', 'Feb'"):
        read_labelled(path, ReadOptions(sheet="Mar"))
    path.write_text("text,label\na,x\n")
    with pytest.raises(InputError, match="--sheet is for spreadsheets"):
        read_labelled(path, ReadOptions(sheet="Jan"))


def test_a_merged_cell_fills_each_of_its_rows(path):
    book = below_a_margin([["a", "x"], ["b"], ["c"], ["d", "y"], ["e"], ["f", "z"]])
    book.active.merge_cells("D4:D6")
    book.active.merge_cells("D7:E8")
    book.save(path)
    assert read_labelled(path) == (list("abcdef"), list("xxxyyz"))


def test_numbers_are_read_as_they_are_shown(path):
    shown = {
        "007": (7, "000"),
        "1.00": (1, "0.00"),
        "25%": (0.25, "0%"),
        "-12.5%": (-0.125, "0.0%"),
        "1,234.57": (1234.565, "#,##0.00"),
        "0.3": (0.1 + 0.2, "General"),
    }
    book = below_a_margin([["a", value, 1.23] for value, _ in shown.values()])
    for line, (_, code) in enumerate(shown.values(), 4):
        book.active.cell(line, 4).number_format = code
        book.active.cell(line, 5).number_format = "0"
    book.save(path)
    assert read_labelled(path)[1] == list(shown)
    assert {row.cells[2] for row in open_table(path, [["text"]])} == {"1.23"}


@pytest.mark.parametrize(("value", "code"), [(5, '"$"0'), (datetime.date(2024, 3, 1), "mmm-yy")])
def test_any_other_format_is_named_by_its_column(path, value, code):
    book = below_a_margin([["a", value]])
    book.active["D4"].number_format = code
    book.save(path)
    with pytest.warns(MetaclWarning, match=f"column 'label'.*'{value}' on line 4"):
        read_labelled(path)


@pytest.mark.parametrize("stray", ["A1048576", "B1048576", "F1048576"])
def test_a_stray_cell_far_below_adds_one_row_and_not_a_million(path, stray):
    book = openpyxl.Workbook()
    for row in [["text", "label"], ["a", "x"], [], ["b", "y"]]:
        book.active.append(row)
    book.active[stray] = "stray"
    book.save(path)
    assert [row.line for row in open_table(path, [["text"]])] == [2, 3, 4, 1_048_576]
