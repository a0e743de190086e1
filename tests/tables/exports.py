"""The same few rows, and the means to lay them out as other tools do."""

import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet

from metacl.labels import SeveralLabels

CLASSES = ("late", "fee", "lost")
ROWS = {"slow": ["late"], "costly": ["fee"], "gone": ["lost"], "slow, costly": ["fee", "late"]}
EXPECTED = [(text, tuple(names)) for text, names in ROWS.items()]
SEVERAL = SeveralLabels()
LISTED = SeveralLabels(CLASSES, column_order=CLASSES)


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


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def annotation(*names, question="topic", **marks):
    result = {"from_name": question, "type": "choices", "value": {"choices": list(names)}}
    return {"result": [result], **marks}


def tasks(*annotations_by_text):
    return json.dumps([{"data": {"text": t}, "annotations": a} for t, a in annotations_by_text])
