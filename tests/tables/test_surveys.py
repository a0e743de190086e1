"""The exports of forms and survey tools."""

import json

import pytest

from metacl.labels import NOT_LABELLED, OneLabel, SeveralLabels
from tests.tables.exports import EXPECTED, parquet, table, workbook

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")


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


@pytest.mark.parametrize("unnamed", ["", "Unnamed: 3"])
@pytest.mark.parametrize("ticks", [("late", "fee"), (1, 2)])
def test_survey_monkeys_box_for_free_text_is_no_choice(read, unnamed, ticks):
    content = table(
        ["Respondent ID", "text", "label", unnamed, ""],
        ["", "Open-Ended Response", "late", "fee", "Otro"],
        [1, "slow", ticks[0], "", "rude staff"],
        [2, "slow, costly", *ticks, ""],
    )
    assert read(content, warns="left out 1") == [EXPECTED[0], EXPECTED[3]]


@pytest.mark.parametrize("ticks", [("late", "fee"), (1, 1)])
def test_qualtrics_tick_boxes_are_the_labels_of_their_question(read, ticks):
    content = table(
        ["StartDate", "EndDate", "ResponseId", "Q1", "Q2_1", "Q2_2"],
        ["Startdatum", "Enddatum", "Antwort-ID", "Warum?", "Thema - late", "Thema - fee"],
        ["2024-01-02", "2024-01-02", "R_1", "slow", ticks[0], 0],
        ["2024-01-02", "2024-01-02", "R_2", "slow, costly", *ticks],
    )
    rows = read(content, warns="left out 1", text_column="Q1", label_column="Q2")
    assert rows == [EXPECTED[0], EXPECTED[3]]


def test_qualtrics_unanswered_question_is_not_labelled_in_any_format(read):
    columns = {"text": ["Why?", "slow", "eh"], "label": ["Topic - Selected Choice", "late", "-99"]}
    assert len(read(json.dumps(columns), OneLabel())) == 3
    columns["ResponseId"] = ["", "R_1", "R_2"]
    for content in (parquet(columns), json.dumps(columns)):
        assert read(content, warns="left out 1") == [EXPECTED[0], ("eh", NOT_LABELLED)]


@pytest.mark.parametrize(
    ("headings", "answers", "labels"),
    [
        (["Late", "Fee"], [["Late", "Fee"], ["", "fee"]], [("Fee", "Late"), ("fee",)]),
        (["First", "Second"], [["a", "b"], ["b", "c"]], [("a", "b"), ("b", "c")]),
        (["Response", "Why?"], [[1, "as it is"], [0, ""]], [("1",), ("0",)]),
    ],
)
def test_survey_monkeys_other_answers_stay_as_they_are(read, headings, answers, labels):
    rows = ([1, "a", *each] for each in answers)
    content = table(["Respondent ID", "text", "label", ""], ["", "", *headings], *rows)
    assert [row[1] for row in read(content, warns="left out 1")] == labels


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
