"""The tables of requests between a greeting and a footer."""

from benchmarks.common import stored
from benchmarks.passages.__main__ import ORDINARY_ROWS
from benchmarks.tables.cells import Rows
from benchmarks.tables.results import spread

NAMES = {
    "banking77": "BANKING77",
    "clinc150": "CLINC150",
    "cr": "CR",
    "sst5": "SST-5",
    "ag_news": "AG News",
    "enron_spam": "Enron spam",
    "bbc_news": "BBC News",
}
CASES = {
    "alone": "the request alone",
    "30 words": "in an email with 30 other words",
    "read whole": "the same, if it is not searched",
    "100 words": "with 100 other words",
    "300 words": "with 300 other words",
    "one paragraph": "with no line breaks",
    "no full stops": "with no full stops",
    "no marks at all": "with neither, and no commas or capitals",
    "wrapped examples": "in an email, as the examples were too",
    "none alone": "`--allow-none`: alone",
    "none email": "`--allow-none`: in an email",
    "off-topic alone": "`--allow-none`: an off-topic request alone",
    "off-topic email": "`--allow-none`: an off-topic request in an email",
    "tuned alone": "fine-tuned, one draw: alone",
    "tuned email": "fine-tuned, one draw: in an email",
}


def _cell(name: str, case: str) -> str:
    found = [row[case] for key, row in stored("passages").items() if name in key and case in row]
    if len(found) > 1:
        return spread(found)
    return f"{100 * found[0]:.1f}" if found else ""


def wrapped() -> Rows:
    yield ["", NAMES["banking77"], NAMES["clinc150"]]
    for case, words in CASES.items():
        cells = _cell("banking77", case), _cell("clinc150", case)
        if any(cells):
            yield [words, *cells]


def ordinary() -> Rows:
    yield ["data", "test rows", "searched", "read whole"]
    for name in ORDINARY_ROWS:
        if not (row := stored("passages").get(f"ordinary {name}")):
            continue
        title = NAMES[name] + (", rows of several sentences" if name == "banking77" else "")
        yield [title, row["rows"], spread(row["searched"]), spread(row["whole"])]
