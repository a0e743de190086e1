import copy
import json
import tracemalloc

import pytest

from metacl.data import Corpus, SpannedText, Splits, load_vectors, read_corpus
from metacl.data.corpus import draw_classes
from metacl.data.datasets.newsgroups import body, whole_post
from metacl.errors import InputError
from metacl.tables import open_texts
from tests import toys
from tests.conftest import optional


def test_texts_that_differ_only_in_their_spans_are_different_texts():
    one, other = SpannedText("a b c", [(0, 1), (2, 3)]), SpannedText("a b c", [(0, 1), (4, 5)])
    assert len({one, other, "a b c", copy.deepcopy(one)}) == 3


def test_a_whole_post_keeps_its_sender_subject_quotes_and_signature():
    post = "Subject: Hi\nLines: 3\nFrom: a@b\n\n> quoted\nFrom: me\n\n--\nAnn"
    assert whole_post(post) == "Subject: Hi From: a@b > quoted From: me -- Ann"


def test_a_corpus_survives_json_and_its_fingerprint_sees_spans():
    corpus = toys.corpus(spans=True)
    again = Corpus.from_json(json.loads(json.dumps(corpus.to_json())))
    assert list(again) == list(corpus)
    assert again.fingerprint() == corpus.fingerprint() != toys.corpus().fingerprint()


def test_drawing_rows_divides_each_class_by_the_seed():
    corpus = Corpus(map(str, range(23)), [row % 3 for row in range(22)] + ["single"])
    drawn, rest = corpus.draw(4, seed=1)
    assert drawn.sizes.tolist() == [4, 4, 4, 1]
    assert sorted([*drawn, *rest], key=lambda pair: int(pair[0])) == list(corpus)
    assert drawn.texts == corpus.draw(4, seed=1)[0].texts != corpus.draw(4, seed=2)[0].texts


def test_no_class_is_in_two_splits():
    corpus = toys.corpus()
    parts = draw_classes(corpus, validation=2, test=3).parts().values()
    assert [len(part.classes) for part in parts] == [7, 2, 3]
    assert sorted(label for part in parts for label in part.classes) == sorted(corpus.classes)
    with pytest.raises(InputError, match="'class3' is in the train and the test"):
        Splits(corpus, test=corpus.only(["class3"]))


def test_fewrel_spans_point_at_the_first_mentions(tmp_path):
    tokens = ["Wilton", "Bridge", " ", "\n", "on", "the", "Wye", "Wye"]
    row = {"tokens": tokens, "h": ["", "", [[0, 1]]], "t": ["", "", [[6], [7]]]}
    path = tmp_path / "own.json"
    path.write_text(json.dumps({"P177": [row]}))
    ((text, label),) = read_corpus(path)
    assert (label, text.spans) == ("P177", ((0, 13), (25, 28)))
    assert [text[start:end] for start, end in text.spans] == ["Wilton Bridge", "Wye"]

    path.write_text(json.dumps({"P177": [row, row | {"t": ["", "", [[8]]]}]}))
    with pytest.raises(InputError, match="sentence 2 of 'P177'"):
        read_corpus(path)


def test_a_post_loses_its_header_quotes_and_signature():
    post = (
        "From: a@b\nNewsgroups: sci.space\n\nIn article <1@sci.space> c writes:\n> quoted\n"
        "AB> quoted too\nMy own\nwords.\n-- \nA. B., sci.space moderator\n"
    )
    assert body(post) == "My own words."


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"3 2\n"])
def test_word_vectors_are_read_as_written(tmp_path, start):
    path = tmp_path / "vectors.txt"
    path.write_bytes(start + 'the 1 2\r\n\n" -1e-1 0\nau\xa0revoir 3 4\n'.encode())
    words, vectors = load_vectors(str(path))
    assert words == ["the", '"', "au\xa0revoir"]
    assert vectors.flatten().tolist() == pytest.approx([1, 2, -0.1, 0, 3, 4])


@pytest.mark.parametrize("second_line", ["cat 1", "cat 1 2 3", "cat 1 x", "cat 1 nan"])
def test_a_bad_line_of_vectors_is_named(tmp_path, second_line):
    (tmp_path / "v.txt").write_text(f"the 1 2\n{second_line}\n")
    with pytest.raises(InputError, match="line 2"):
        load_vectors(str(tmp_path / "v.txt"))


def test_torchtext_data_sets_vectors_and_tokenisers_are_accepted(tmp_path):
    torchtext = optional("torchtext")
    from metacl.encoders import GloveCNN

    fields = [("label", torchtext.data.LabelField()), ("text", torchtext.data.Field())]
    examples = [torchtext.data.Example.fromlist(row, fields) for row in [("a", "w1 w2")]]
    assert list(Corpus.from_torchtext(torchtext.data.Dataset(examples, fields))) == [("w1 w2", "a")]
    assert list(Corpus.from_torchtext(iter([(3, "w1 w2")]))) == [("w1 w2", 3)]

    vectors = torchtext.vocab.Vectors(str(toys.write_vectors(tmp_path / "v.txt")), cache=tmp_path)
    encoder = GloveCNN(vectors, tokenizer=torchtext.data.get_tokenizer("basic_english"))
    ids = encoder.tokenise(["W3;w5"]).features[0, :, 0]
    assert encoder.words(ids).tolist() == [vectors["w3"].tolist(), vectors["w5"].tolist()]


def test_a_table_with_a_tokens_column_is_not_fewrel(tmp_path):
    rows = [{"text": "a b", "label": "x", "tokens": ["a", "b"]}]
    (tmp_path / "table.json").write_text(json.dumps({"data": rows}))
    assert list(read_corpus(tmp_path / "table.json")) == [("a b", "x")]


@pytest.mark.parametrize("names", [{"class0": {"name": "a"}}, {"class0": [1]}, ["class0"]])
def test_relation_names_of_another_shape_are_refused(tmp_path, names):
    (tmp_path / "pid2name.json").write_text(json.dumps(names))
    with pytest.raises(InputError, match=r"pid2name.json must map"):
        read_corpus(toys.write_fewrel(tmp_path / "own.json", toys.corpus()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_fewrel_is_known_by_its_content(tmp_path, encoding):
    path = toys.write_fewrel(tmp_path / "own.txt", toys.corpus())
    content = {'an "empty" one': [], **json.loads(path.read_text())}
    path.write_text("\n" + json.dumps(content, indent=2), encoding)
    assert list(read_corpus(path)) == list(toys.corpus(spans=True))


def test_json_lines_are_not_read_whole_to_rule_fewrel_out(tmp_path):
    path = tmp_path / "lines.json"
    path.write_text((json.dumps({"tokens": ["word"], "text": "word " * 400}) + "\n") * 4000)
    open_texts(path)  # chardet loads its models once
    tracemalloc.start()
    open_texts(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4


def test_the_class_count_has_a_limit():
    assert len(Corpus(["text"] * 100_000, range(100_000)).classes) == 100_000
    with pytest.raises(InputError, match="100,001 classes are past the limit"):
        Corpus(["text"] * 100_001, range(100_001))
