"""What is particular to Prodigy, spaCy, Jira, Label Studio and Rasa."""

import json
import zlib

import pytest

from metacl.errors import InputError, MetaclWarning
from metacl.labels import NOT_LABELLED, OneLabel
from metacl.tables import ReadOptions, open_texts, read_rows
from tests.tables.exports import EXPECTED, ROWS, SEVERAL, annotation, lines, table, tasks

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")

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
    assert read(content) == [EXPECTED[0], EXPECTED[3]]


def test_prodigys_annotators_must_agree(read):
    votes = {"late": "accept accept reject", "fee": "accept reject reject", "lost": "accept reject"}
    asked = [proposal("slow", name, each) for name in votes for each in votes[name].split()]
    assert read(lines(*asked), OneLabel(), "not accepted") == EXPECTED[:1]
    chosen = [{**proposal("slow", None, "accept"), "accept": [n]} for n in ("fee", "late", "late")]
    assert read(lines(*chosen)) == EXPECTED[:1]
    assert read(lines(*asked[:3]), OneLabel(), "rejected") == EXPECTED[:1]


def test_prodigys_hashes_mark_its_file_whatever_the_answers_are(read):
    answers = ["accept", "rejected", "rejected", ""]
    content = lines(*(proposal("a" * n, "late", each) for n, each in enumerate(answers, 1)))
    labels = [labels for _, labels in read(content, OneLabel(), "3 row.* not accepted")]
    assert labels == [("late",), *[NOT_LABELLED] * 3]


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


def test_spacys_only_label_gives_two_classes(read):
    content = json.dumps([["a", {"cats": {"x": 1.0}}], ["b", {"cats": {"x": 0.0}}]])
    assert read(content, OneLabel(), "one label") == [("a", ("x",)), ("b", ("not x",))]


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


def test_an_imported_label_is_not_taken_for_one_of_two_questions(read):
    answers = [annotation("x"), annotation("glad", question="mood")]
    content = json.dumps([{"data": {"text": "a", "label": "old"}, "annotations": answers}])
    with pytest.raises(InputError, match="no column 'label'"):
        read(content)


def test_label_studios_csv_has_a_row_for_each_annotation(read, saved):
    given = [(1, 1, "slow", name) for name in ("fee", "late", " late")]
    for names in (["fee", "late"], ["late", "fee"]):
        given.append((1, 2, "slow, costly", json.dumps({"choices": names})))
    given += [(1, 1, "of another project", ""), ("", 3, "not done", "")]
    content = table(
        ["annotation_id", "id", "text", "label", "annotator"], *([*row, ""] for row in given)
    )
    expected = [EXPECTED[0], EXPECTED[3], ("of another project", ()), ("not done", NOT_LABELLED)]
    assert read(content, warns="1 row.* have an empty label") == expected
    adapted = open_texts(saved(content))
    assert read(table(adapted.columns, *(row.cells for row in list(adapted)[:2]))) == expected[:2]
    assert len(list(open_texts(saved(content), ReadOptions(streamed=True)))) == len(given)


def test_argillas_discarded_records_are_not_labelled(read):
    record = {"text": "a", "annotation": "x", "multi_label": False}
    content = lines(*({**record, "status": each} for each in ("Validated", "Discarded")))
    assert read(content) == [("a", ("x",)), ("a", NOT_LABELLED)]


def test_doccanos_empty_lists_may_be_unfinished_rows(read):
    content = lines(*({"text": "a", "label": names, "Comments": []} for names in (["x"], [])))
    assert read(content, warns="only not labelled yet") == [("a", ("x",)), ("a", ())]


def test_fasttext_lines_that_were_written_as_csv_lose_their_quotes(read):
    records = [" not done", '__label__a __label__b Hi,\n"you" __comment__unsure', "__label__a c "]
    assert read(table(*([each] for each in records))) == [
        ("not done", NOT_LABELLED),
        ('Hi,\n"you"', ("a", "b")),
        ("c", ("a",)),
    ]
    assert read(table(["__label__late", "slow, so"])) == [("slow, so", ("late",))]
    assert read("__label__fee, __label__late slow, costly") == EXPECTED[3:]
    assert read('__label__a,_b "War and Peace"', OneLabel()) == [('"War and Peace"', ("a,_b",))]
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        read('__label__a b\n"__label__a c\n__label__b d\n')


def test_rasas_examples_may_follow_other_sections(tmp_path):
    responses = "responses:\n" + "".join(f"  utter_{n}: [text: Hello]\n" for n in range(1000))
    (path := tmp_path / "intents" / "nlu.yml").parent.mkdir()
    path.write_text(responses + RASA)
    assert [row.text for row in read_rows(path)] == ["slow", "costly", "gone"]
    with pytest.raises(InputError, match="is Rasa's NLU data; pass that file itself"):
        read_rows(tmp_path)
    path.write_text(responses)
    with pytest.raises(InputError, match="has no key 'nlu'"):
        read_rows(path)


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
