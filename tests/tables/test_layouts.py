"""Several labels a row, in each way that other tools' own documentation or source has it."""

import io
import json
import re
import warnings

import numpy as np
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest

from metacl.errors import InputError, MetaclWarning
from metacl.labelling.text_pool import Pool
from metacl.labels import OneLabel, SeveralLabels
from metacl.labels.values import as_labels
from metacl.tables import ReadOptions, open_texts, read_texts
from metacl.tables.cells import value_of
from metacl.tables.class_lists import read_classes
from tests.tables.exports import (
    CLASSES,
    EXPECTED,
    LISTED,
    ROWS,
    SEVERAL,
    annotation,
    cells,
    hot,
    lines,
    parquet,
    records,
    table,
    tasks,
    workbook,
)

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")


def class_labels(wrap):
    numbers = [list(map(CLASSES.index, names)) for names in ROWS.values()]
    feature = wrap({"_type": "ClassLabel", "names": CLASSES})
    return parquet({"text": list(ROWS), "labels": numbers}, {"labels": feature})


SAME_ROWS = {
    "Label Studio CSV": cells(lambda n: json.dumps({"choices": n}) if n[1:] else n[0]),
    "Label Studio JSON-MIN": records(lambda n: {"label": {"choices": n} if n[1:] else n[0]}),
    "Label Studio taxonomy": cells(lambda n: json.dumps([{"taxonomy": [[each] for each in n]}])),
    "Label Studio JSON": tasks(*((text, [annotation(*n)]) for text, n in ROWS.items())),
    "doccano JSONL": records(lambda n: {"id": 1, "label": n, "Comments": []}),
    "Prodigy choices": records(lambda n: {"accept": n, "answer": "accept"}),
    "Prodigy numbered options": records(
        lambda n: {
            "options": [{"id": at, "text": name} for at, name in enumerate(CLASSES)],
            "accept": list(map(CLASSES.index, n)),
            "answer": "accept",
        }
    ),
    "spaCy cats": records(lambda n: {"cats": dict(zip(CLASSES, map(float, hot(n)), strict=True))}),
    "object of truths": records(lambda n: {"label": {name: name in n for name in CLASSES}}),
    "printed object": cells(lambda n: str({name: name in n for name in CLASSES})),
    "printed array": cells(lambda n: str(np.array(n))),
    "printed list of NumPy's strings": cells(lambda n: str(list(np.array(n)))),
    "printed tuple": cells(lambda n: str(tuple(n))),
    "Jira": table(
        ["Text", "Labels", "Key", "Labels"], *([t, n[0], "K", *n[1:]] for t, n in ROWS.items())
    ),
    "numbered columns": table(["text", "label1", "label2"], *([t, *n] for t, n in ROWS.items())),
    "fastText": "".join(f"{' '.join(f'__label__{x}' for x in n)} {t}\n" for t, n in ROWS.items()),
    "ClassLabel List": class_labels(lambda feature: {"_type": "List", "feature": feature}),
    "ClassLabel in a list": class_labels(lambda feature: [feature]),
    "Argilla JSON": json.dumps(
        [{"fields": {"text": t}, "responses": {"topic": [{"value": n}]}} for t, n in ROWS.items()]
    ),
    "Argilla data set": records(
        lambda n: {
            "topic.responses": [n, ["a draft"]],
            "topic.responses.users": ["a", "b"],
            "topic.responses.status": ["submitted", "draft"],
            "topic.suggestion": ["a guess"],
        }
    ),
}


@pytest.mark.parametrize("tool", SAME_ROWS)
def test_each_layout_gives_the_same_rows(read, saved, tool):
    assert read(SAME_ROWS[tool]) == EXPECTED
    assert read_texts(saved(SAME_ROWS[tool]), ReadOptions(streamed=True)) == list(ROWS)
    with pytest.raises(InputError, match=r"several labels.*--multi-label"):
        read(SAME_ROWS[tool], OneLabel())


@pytest.mark.parametrize("tool", ["Label Studio JSON", "Argilla JSON", "Argilla data set"])
def test_labels_that_were_edited_in_a_copy_overrule_the_tools(read, saved, tool):
    adapted = open_texts(saved(SAME_ROWS[tool]))
    copies = (dict(zip(adapted.columns, map(value_of, row.cells), strict=True)) for row in adapted)
    edited = lines(*({**copy, "label": "new"} for copy in copies))
    assert read(edited) == [(text, ("new",)) for text in ROWS]


def test_names_of_mixed_case_are_split_too(read):
    content = table(["text", "label"], *enumerate(["Android, iOS", "Android, Web", "Web"]))
    assert read(content, warns="split at")[0][1] == ("Android", "iOS")


@pytest.mark.parametrize("separator", [", ", "#", "|"])
def test_another_tools_separator_is_split_and_named(read, separator):
    assert read(cells(separator.join), warns=f"split at '[{separator[0]}]'") == EXPECTED


@pytest.mark.parametrize("spell", ["|{}|", "{}|", "|{}"])
def test_a_separator_may_be_at_the_ends_too(read, spell):
    assert read(cells(lambda n: spell.format("|".join(n))), warns="split at") == EXPECTED


@pytest.mark.parametrize(
    ("labels", "separator"),
    [
        (["<a>", "<b>", "<a><b>"], "><"),
        (["a", "b", "a;#b"], "#"),
        (["Card lost", "Extra fee", "Card lost\nExtra fee"], " "),
        (["Yes, late", "Yes, a fee", "No", "Yes, late, No"], ","),
        (['["a, b"]', '["a, c"]', '["b"]'], ","),
    ],
)
def test_names_that_may_be_joined_are_neither_split_nor_learned(read, labels, separator):
    with pytest.raises(InputError, match=f"joined by '{separator}'"):
        read(table(["text", "label"], *enumerate(labels)))


def test_a_separator_inside_a_name_is_kept_or_asked_about(read):
    def names(*labels, space=SEVERAL):
        return [row[1] for row in read(table(["text", "label"], *enumerate(labels)), space)]

    assert names("C#", "Fees, tax", "N/A", "C#;N/A") == [
        ("C#",),
        ("Fees, tax",),
        ("N/A",),
        ("C#", "N/A"),
    ]
    for doubtful in [("a", "Fees, tax", "a, Fees, tax"), ("a;b", "a, b"), ("a", "b", "a / b")]:
        with pytest.raises(InputError, match=r"several names joined by '[,/]'"):
            names(*doubtful)
    assert names("a", "b", "a, b", space=SeveralLabels(("a, b",)))[2] == ("a, b",)


@pytest.mark.parametrize("separator", ["::", "||", "、", "；", " and ", " - ", "+"])
def test_any_other_separator_between_known_names_is_named(read, separator):
    with pytest.raises(InputError, match=re.escape(f"joined by {separator!r}")):
        read(cells(separator.join))


def test_names_that_only_occur_joined_are_not_read_in_silence(read):
    assert read("text,label\na,x y\nb,y z\n", warns="no row has several labels")[0][1] == ("x y",)


def test_repeated_columns_that_pandas_has_numbered_are_all_read(read):
    content = table(["text", "Labels", "Labels.1"], *([text, *own] for text, own in ROWS.items()))
    assert read(content) == EXPECTED


@pytest.mark.parametrize(
    ("pattern", "column"),
    [("Label {}", "label"), ("labels.{}", "label"), ("tag_{}", "tag"), ("Q1_{}", "Q1")],
)
def test_numbered_columns_are_all_read(read, pattern, column):
    header = ["text", "Q10", *map(pattern.format, [1, 2, 3])]
    content = table(["A title"], header, *([text, "other", *own] for text, own in ROWS.items()))
    assert read(content, label_column=column) == EXPECTED


def test_the_labelling_tools_read_numbered_columns_too(saved):
    pool = Pool.of(open_texts(saved(SAME_ROWS["numbered columns"])), "label")
    assert {pool.texts[key]: names for key, names in pool.given.items()} == ROWS


def test_numbered_columns_that_list_no_names_are_not_joined(read):
    ticks = "text,label_1,label_2\na,1,0\nb,1,1\n"
    assert read(ticks) == [("a", ("label_1",)), ("b", ("label_1", "label_2"))]
    with pytest.raises(InputError, match="no column 'tag'"):
        read(ticks.replace("label", "tag"), label_column="tag")
    with pytest.raises(InputError, match=r"no column 'label'.* --label-column"):
        read("text,label1,label2\na,p,p\nb,q,q\nc,p,q\n")


def test_a_plain_label_column_is_read_alone(read):
    content = "text,label,label2\na,x,q\n"
    assert read(content, OneLabel()) == read(content, warns="not from 'label2'") == [("a", ("x",))]
    assert read("text,label1,label2,labels\na,p,q,x\n") == [("a", ("x",))]


@pytest.mark.parametrize(
    "content",
    [
        records(lambda n: {"label": hot(n)}),
        records(lambda n: {"label": list(map(str, hot(n)))}),
        cells(lambda n: ";".join(map(str, hot(n)))),
        cells(lambda n: " ".join(map(str, hot(n)))),
        cells(lambda n: str(hot(n))),
        cells(lambda n: str(np.array(hot(n), float))),
        parquet({"text": list(ROWS), "label": [hot(n) for n in ROWS.values()]}),
        cells(lambda n: str(list(np.array(hot(n))))),
        cells(lambda n: f"tensor({hot(n)}, dtype=torch.int8)"),
        records(lambda n: {"label": [0.9 if bit else 1e-05 for bit in hot(n)]}),
    ],
    ids=[
        "json",
        "strings",
        "joined",
        "spaced",
        "csv",
        "numpy",
        "parquet",
        "items",
        "tensor",
        "scores",
    ],
)
def test_lists_of_0_and_1_are_named_by_the_classes(read, content):
    assert read(content, LISTED) == EXPECTED
    assert [labels for _, labels in read(content, warns="--classes")][2:] == [("2",), ("0", "1")]
    with pytest.raises(InputError, match="lists of 3 0s and 1s, but 2 classes are listed"):
        read(content, SeveralLabels(("a", "b"), column_order=("a", "b")))
    with pytest.raises(InputError, match="classes have no order"):
        read(content, SeveralLabels(CLASSES))


@pytest.mark.parametrize("odd", ["[1, 0, null]", "[1, -100, 0]", "[NaN, 1.0, 0.0]", "unsure"])
def test_one_odd_cell_among_lists_of_0_and_1_is_named(read, odd):
    with pytest.raises(InputError, match="line 6: other rows list a 0 or a 1 for each class"):
        read(cells(lambda n: str(hot(n))) + table(["odd", odd]))


@pytest.mark.parametrize("start", [0, 1])
def test_class_numbers_are_named_by_the_classes(read, saved, start):
    content = records(lambda n: {"label": [CLASSES.index(name) + start for name in n]})
    assert read(content, LISTED, f"{start} is 'late'") == EXPECTED
    with pytest.warns(MetaclWarning, match="are numbers"):
        pool = Pool.of(open_texts(saved(content)), "label", CLASSES)
    assert {pool.texts[key]: names for key, names in pool.given.items()} == ROWS
    with pytest.raises(InputError, match="not clear which of the 3 named classes"):
        read(content, SeveralLabels(CLASSES))


def test_class_numbers_that_could_count_from_0_or_1_are_refused(read):
    with pytest.raises(InputError, match="numbers from 1 to 2"):
        read("text,label\na,1\nb,2\n", LISTED)
    assert read("text,label\na,404\n", LISTED) == [("a", ("404",))]


def test_yes_or_no_columns_beside_others_are_named(read):
    content = table(["text", "topic", "closed", "pinned"], *([t, t, 1, 0] for t in ROWS))
    assert read(content, warns="'closed', 'pinned' are read as labels")[0] == ("slow", ("closed",))
    with pytest.raises(InputError, match="if the columns 'closed', 'pinned' are the labels"):
        read(content, OneLabel())


def test_the_labelling_tools_read_lists_of_0_and_1_too(saved):
    pool = Pool.of(open_texts(saved(records(lambda n: {"label": hot(n)}))), "label", CLASSES)
    assert {pool.texts[key]: sorted(names) for key, names in pool.given.items()} == ROWS


def test_lists_of_class_numbers_are_not_lists_of_0_and_1(read):
    content = lines({"text": "a", "label": [0, 1]}, {"text": "b", "label": [1]})
    assert read(content) == [("a", ("0", "1")), ("b", ("1",))]


@pytest.mark.parametrize("column", [list, pandas.Series])
def test_a_column_of_arrays_is_an_indicator_matrix(column):
    arrays = column([np.array(hot(names)) for names in ROWS.values()])
    assert as_labels(LISTED, arrays) == [labels for _, labels in EXPECTED]


@pytest.mark.parametrize(
    ("content", "heading"),
    [
        ("```text\nlate\nfee\n```\n", None),
        ("# Classes\n\n- late\n- fee\n", None),
        ("```csv\nlabel,description\nlate,\nfee,\n```\n", None),
        ("| label | description |\n| --- | --- |\n| late | |\n| fee | |\n", None),
        ("Category\nlate\nfee\n", "'Category'"),
        ("Here are the classes:\n1. late\n2. fee\n", "'Here are"),
    ],
)
def test_a_list_of_classes_loses_its_heading_and_markdown(saved, content, heading):
    with pytest.warns(MetaclWarning, match=heading) if heading else warnings.catch_warnings():
        assert read_classes(saved(content)) == {"late": "", "fee": ""}


def test_a_list_of_classes_with_commas_needs_its_heading(saved):
    names = "Fees, tax\nLate, lost\n"
    with pytest.raises(InputError, match="put a line 'label' above"):
        read_classes(saved(names))
    assert list(read_classes(saved(f"label\n{names}"))) == names.splitlines()
    assert list(read_classes(saved("Yes, it was late"))) == ["Yes, it was late"]
    with pytest.raises(InputError, match="give a name on each line"):
        read_classes(saved("late,fee,lost"))


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "'tag'; name the column to use with --text-column and --label-column"),
        ({"text_column": "body"}, "'tag'; name the column to use with --label-column"),
        ({"label_column": "tag"}, "'tag'; name the column to use with --text-column"),
        ({"text_column": "bdy", "label_column": "tag"}, "no column 'bdy'; found 'body', 'tag'"),
        ({"encoding": "utf-32"}, "not utf-32 text"),
    ],
)
def test_no_advice_names_an_option_that_was_given(read, options, advice):
    with pytest.raises(InputError, match=f"{advice}$"):
        read("body,tag\na,x\n", **options)


def test_a_date_that_python_cannot_hold_does_not_stop_the_reading(read):
    days = pyarrow.array([3_000_000, 0], pyarrow.date32())
    times = pyarrow.array([10**15, 0], pyarrow.timestamp("s"))
    columns = {"text": ["a", "b"], "label": ["x", "y"], "day": days, "time": times}
    columns["days"] = pyarrow.ListArray.from_arrays([0, 1, 2], days)
    book = openpyxl.load_workbook(
        io.BytesIO(workbook(["text", "label", "n"], ["a", "x", -1e12], ["b", "y", 1e10]))
    )
    book.active["C2"].number_format, book.active["C3"].number_format = "yyyy-mm-dd", "[h]:mm:ss"
    book.save(buffer := io.BytesIO())
    for content in (parquet(columns), buffer.getvalue()):
        assert read(content) == [("a", ("x",)), ("b", ("y",))]
