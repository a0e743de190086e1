"""Other tools' exports, each laid out as that tool's own documentation or source has it."""

import csv
import io
import json
import re
import warnings
import zlib

import numpy as np
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest

from metacl.errors import InputError, MetaclWarning
from metacl.labelling.text_pool import Pool
from metacl.labels import NOT_LABELLED, OneLabel, SeveralLabels
from metacl.labels.plausibility import check_classes
from metacl.labels.values import as_labels
from metacl.tables import ReadOptions, open_texts, read_rows, read_texts
from metacl.tables.class_lists import read_classes

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")

CLASSES = ("late", "fee", "lost")
ROWS = {"slow": ["late"], "costly": ["fee"], "gone": ["lost"], "slow, costly": ["fee", "late"]}
EXPECTED = [(text, tuple(names)) for text, names in ROWS.items()]
SEVERAL = SeveralLabels()
LISTED = SeveralLabels(CLASSES, column_order=CLASSES)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "export").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return tmp_path / "export"

    return save


@pytest.fixture
def read(saved):
    def read(content, space=SEVERAL, warns=None, **options):
        with pytest.warns(MetaclWarning, match=warns) if warns else warnings.catch_warnings():
            rows = read_rows(saved(content), ReadOptions(**options), space, "keep")
        return [(row.text, row.labels) for row in rows]

    return read


def table(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def cells(spell, header=("text", "label")):
    return table(header, *([text, spell(names)] for text, names in ROWS.items()))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def records(make):
    return lines(*({"text": text, **make(names)} for text, names in ROWS.items()))


def hot(names):
    return [int(name in names) for name in CLASSES]


def parquet(columns, features=None):
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), buffer := io.BytesIO())
    return buffer.getvalue()


def class_labels(wrap):
    numbers = [list(map(CLASSES.index, names)) for names in ROWS.values()]
    feature = wrap({"_type": "ClassLabel", "names": CLASSES})
    return parquet({"text": list(ROWS), "labels": numbers}, {"labels": feature})


def annotation(*names, question="topic", **marks):
    result = {"from_name": question, "type": "choices", "value": {"choices": list(names)}}
    return {"result": [result], **marks}


def tasks(*annotations_by_text):
    return json.dumps([{"data": {"text": t}, "annotations": a} for t, a in annotations_by_text])


RASA = """# Intents
version: "3.1"
nlu:
# The first
- intent: late
  examples: |
    - [slow](speed)
- synonym: slow
  examples: |
    - sluggish
- intent: fee
  examples:
  - text: |
      [costly]{"entity": "price", "value": "high"}
    metadata: {sentiment: negative}
- intent: no
  examples: |
    - gone
"""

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


@pytest.mark.parametrize("separator", [", ", "#", "|"])
def test_another_tools_separator_is_split_and_named(read, separator):
    assert read(cells(separator.join), warns=f"split at '[{separator[0]}]'") == EXPECTED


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
    ],
    ids=["json", "strings", "joined", "spaced", "csv", "numpy", "parquet"],
)
def test_lists_of_0_and_1_are_named_by_the_classes(read, content):
    assert read(content, LISTED) == EXPECTED
    assert [labels for _, labels in read(content, warns="--classes")][2:] == [("2",), ("0", "1")]
    with pytest.raises(InputError, match="lists of 3 0s and 1s, but 2 classes are listed"):
        read(content, SeveralLabels(("a", "b"), column_order=("a", "b")))
    with pytest.raises(InputError, match="classes have no order"):
        read(content, SeveralLabels(CLASSES))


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


@pytest.mark.parametrize("space", [OneLabel(), SEVERAL])
def test_a_rejected_label_is_not_learned_and_does_not_mean_none(read, saved, space):
    answers = ["accept", "reject", "ignore", "accept?"]
    proposals = zip(answers, "xxyx", strict=True)
    content = lines(*({"text": each, "label": name, "answer": each} for each, name in proposals))
    labels = [labels for _, labels in read(content, space, "3 row.* not accepted")]
    assert labels == [("x",), *[NOT_LABELLED] * 3]
    predicted = open_texts(saved(content), ReadOptions(streamed=True))
    assert [row.cells[1] for row in predicted] == list("xxyx")
    assert read("text,label,answer\na,x,reject\nb,y,Paris\n", space) == [
        ("a", ("x",)),
        ("b", ("y",)),
    ]


def proposal(text, label, answer):
    return {"text": text, "label": label, "_input_hash": len(text), "answer": answer}


@pytest.mark.parametrize("space", [OneLabel(), SEVERAL])
def test_prodigys_yes_or_no_for_one_label_gives_two_classes(saved, space):
    answers = {"slow": "accept", "costly": "reject", "eh": "ignore"}
    path = saved(lines(*(proposal(text, "late", answer) for text, answer in answers.items())))
    with pytest.warns(MetaclWarning) as caught:
        rows = read_rows(path, space=space, blanks="keep")
    assert [row.labels for row in rows] == [("late",), ("not late",), NOT_LABELLED]
    assert "1 rejected row(s) are labelled 'not late'" in str(caught[0].message)
    assert "1 row(s) were not accepted" in str(caught[1].message)


def test_prodigys_labels_that_were_accepted_one_by_one_are_joined(read):
    content = lines(
        *(proposal(t, name, "accept") for t in ("slow", "slow, costly") for name in ROWS[t])
    )
    assert read(content) == [EXPECTED[0], EXPECTED[3], EXPECTED[3]]


def test_the_heading_of_prodigys_choices_is_no_label(read):
    task = {"label": "Topic", "options": [{"id": "late", "text": "Late"}], "answer": "accept"}
    content = lines({"text": "a", "accept": ["late"], **task}, {"text": "b", **task})
    assert read(content) == [("a", ("late",)), ("b", ())]


def test_prodigys_rows_keep_the_labels_that_they_were_saved_with(read, saved):
    with pytest.warns(MetaclWarning, match="rejected"):
        adapted = open_texts(
            saved(lines(proposal("a", "x", "accept"), proposal("bb", "x", "reject")))
        )
    content = table(adapted.columns, *(row.cells for row in adapted))
    assert read(content, OneLabel()) == [("a", ("x",)), ("bb", ("not x",))]


def test_spacys_empty_cats_are_not_labelled(read):
    content = lines(*({"text": "a", "cats": cats} for cats in [{"x": 1.0}, {"x": 0.0}, {}]))
    assert [labels for _, labels in read(content)] == [("x",), (), NOT_LABELLED]


def test_spacys_binary_file_is_named(read):
    with pytest.raises(InputError, match=r"spaCy's DocBin; save .* JSON"):
        read(zlib.compress(b"\x81\xa4cats\x90"))


def test_jiras_other_repeated_columns_do_not_matter(read):
    content = "\ufeff" + table(
        ["Summary", "Issue key", "Component/s", "Component/s", "Description", "Comment", "Comment"],
        ["slow", "K-1", "Web shop", "Fees, tax", "* a week", "05/Mar/24 9:15 AM;kim;Seen", ""],
    )
    rows = read(content, text_column=["Summary", "Description"], label_column="Component/s")
    assert rows == [("slow\n* a week", ("Fees, tax", "Web shop"))]


@pytest.mark.parametrize(
    ("join", "warns"),
    [(";".join, None), (lambda names: ";".join(names) + ";", None), (", ".join, "split at ','")],
    ids=["Google Forms", "Microsoft Forms", "Google Sheets"],
)
def test_a_forms_choices_may_hold_commas(read, join, warns):
    classes = ("Damage (dents, cracks)", "late", "lost")
    chosen = [classes[:1], classes[:2], classes[1:]]
    header = ["Timestamp", "What\xa0happened?  ", "Topics\n\n(tick all)"]
    content = table(header, *(["1/2/24 9:00", "a", join(names)] for names in chosen))
    options = {"text_column": "What happened?", "label_column": "Topics (tick all)"}
    assert [row[1] for row in read(content, SeveralLabels(classes), warns, **options)] == chosen


def test_label_studios_annotators_must_agree(read):
    x, y = annotation("x"), annotation("y")
    content = tasks(
        ("majority", [x, y, x]),
        ("truth", [x, annotation("y", ground_truth=True)]),
        ("tie", [x, y]),
        ("skipped", [annotation("x", was_cancelled=True)]),
        ("not done", []),
    )
    labels = [labels for _, labels in read(content, warns="1 row.* majority")]
    assert labels == [("x",), ("y",), *[NOT_LABELLED] * 3]


def test_one_of_label_studios_questions_must_be_named(read):
    content = tasks(("a", [annotation("x")]), ("b", [annotation("glad", question="mood")]))
    with pytest.raises(InputError, match=r"'topic', 'mood'.* with --label-column$"):
        read(content)
    assert read(content, label_column="mood") == [("a", NOT_LABELLED), ("b", ("glad",))]
    imported = [{"data": {"text": "a", "label": "old"}, "annotations": [annotation("new")]}]
    assert read(json.dumps(imported)) == [("a", ("new",))]


def test_rasas_examples_lose_their_entity_marks(read):
    expected = [("slow", ("late",)), ("costly", ("fee",)), ("gone", ("no",))]
    assert read(RASA, OneLabel()) == read(RASA.replace("\n", "\r")) == expected
    markdown = "## intent:late\n- [slow](speed)\n\n## synonym:slow\n- sluggish\n"
    assert read(markdown + "## intent:fee\r\n- costly\r\n## intent:no\n- gone") == expected
    examples = [{"text": text, "intent": name, "entities": []} for text, (name,) in expected]
    assert read(json.dumps({"rasa_nlu_data": {"common_examples": examples}})) == expected
    with pytest.raises(InputError, match=r"not Rasa's NLU data.*line"):
        read(RASA + "- intent: [\n")


def test_rasas_markdown_has_comments_and_any_bullet(read):
    content = (
        "## intent:late <!-- a -->\n* slow <!-- b -->\n<!--\n- old\n-->\n##intent:fee\n+ costly"
    )
    assert read(content, OneLabel()) == EXPECTED[:2]


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("form", [table, workbook])
def test_a_surveys_further_headings_are_left_out(read, form):
    codes, wording = (
        ["StartDate", "ResponseId", "Q1", "Q2"],
        ["Start Date", "Response ID", "Why?", "Topic"],
    )
    ids = [json.dumps({"ImportId": code}) for code in codes]
    answer = ["2024-01-02", "R_1", "slow", "late"]
    for headings, columns in [([wording, ids], codes), ([wording], codes)]:
        content = form(codes, *headings, answer)
        options = {"text_column": columns[2], "label_column": columns[3]}
        assert read(content, warns=f"left out {len(headings)} more", **options) == EXPECTED[:1]
    options = {"text_column": "Why?", "label_column": "Topic"}
    assert read(form(codes, wording, ids, answer), warns="left out 1", **options) == EXPECTED[:1]
    monkey = form(
        ["Respondent ID", "Why?", "Topic", "", ""],
        ["", "Open-Ended Response", "late", "fee", "Other (please specify)"],
        ["1", "slow, costly", "late", "fee", "rude staff"],
    )
    assert read(monkey, warns="left out 1", **options) == EXPECTED[3:]


@pytest.mark.parametrize(
    "headings",
    [
        [["ResponseID", "Why?", "Topic"]],
        [["", "What went wrong?", "Which topic is it?"]],
        [["", "Why?", "Topic"], ["", "{'ImportId': 'QID1'}", "{'ImportId': 'QID2'}"]],
    ],
)
def test_other_surveys_headings_are_left_out(read, headings):
    content = table(["id", "text", "label"], *headings, [1, "slow", "late"])
    assert read(content, warns=f"left out {len(headings)} more") == EXPECTED[:1]


def test_labels_that_are_questions_are_no_headings(read):
    content = table(["text", "label"], ["a", "Where is it?"], ["b", "other"], ["c", "How much?"])
    assert len(read(content, OneLabel())) == 3


def test_a_column_of_unknown_ticks_is_named(read):
    content = table(
        ["text", "a", "b", "c", "note"],
        ["t", "1.00", 0, "ja", "p"],
        ["u", 0, "y", "nein", "q"],
        ["v", 0, 0, "ja", "r"],
    )
    assert read(content, warns="not read as labels: 'c'$") == [
        ("t", ("a",)),
        ("u", ("b",)),
        ("v", ()),
    ]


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


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (cells(lambda n: json.dumps(n)[:-1]), {}, "a piece of JSON"),
        (cells(lambda n: "{" + ",".join(n) + "}"), {}, "a piece of JSON"),
        (cells(lambda n: f"[{', '.join(n)}]"), {}, "a piece of JSON"),
        (records(lambda n: {"label": [[0, 4, n[0]]]}), {}, "line 1.* spans"),
        (records(lambda n: {"label": {"name": n[0]}}), {}, "line 1.* an object"),
        (
            table(["text", "Key"], *([n, f"K-{n}"] for n in range(9))),
            {"label_column": "Key"},
            "like ids",
        ),
        (table(["text", "label"], *([n % 2, f"a {chr(97 + n)}"] for n in range(9))), {}, "swapped"),
    ],
)
def test_what_is_no_set_of_classes_is_refused(read, content, options, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read(content, **options)
    assert "--" not in str(raised.value).partition(": ")[2]


def test_one_example_of_each_class_is_a_set_of_classes():
    check_classes(OneLabel(), [(f"text {n}", (n,)) for n in range(150)])
    check_classes(OneLabel(), [("a", ("[draft]",)), ("b", ('5" nail',)), ("c", ("(0, 10]",))])
    with pytest.raises(InputError, match="like ids"):
        check_classes(OneLabel(), [(f"text {n}", (n,)) for n in range(501)])


def test_ids_that_each_have_a_few_rows_are_no_set_of_classes():
    check_classes(OneLabel(), [("text", (n // 2,)) for n in range(20_000)])
    check_classes(OneLabel(), [("text", (n // 4,)) for n in range(44_000)])
    with pytest.raises(InputError, match="11,000 labels have only 33,000 rows, so they look like"):
        check_classes(OneLabel(), [("text", (n // 3,)) for n in range(33_000)])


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
