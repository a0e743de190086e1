"""Labels that look like no set of classes."""

import json

import pytest

from metacl.errors import InputError
from metacl.labels import OneLabel
from metacl.labels.plausibility import check_classes
from tests.tables.exports import (
    cells,
    records,
    table,
)

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")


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
        (records(lambda n: {"text": ["a b", "c"], "label": n}), {}, "lists or objects"),
        (records(lambda n: {"text": "/data/upload/3/a.txt", "label": n}), {}, "addresses of files"),
        (json.dumps([{"id": 1, "turns": [{"said": "a b"}]}]), {}, "within 'turns'"),
        (table(["text", "label"], *([n, "a;b"] for n in range(9))), {}, "the same labels"),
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
