"""Words on the command line select results."""

from benchmarks.common import score_once
from benchmarks.general.sets import INTENTS
from benchmarks.passages import accuracy

DRAWS = 3
ORDINARY_ROWS = {
    "banking77": 400,
    "cr": 300,
    "sst5": 300,
    "ag_news": 200,
    "enron_spam": 40,
    "bbc_news": 20,
}

if __name__ == "__main__":
    for name, rows in ORDINARY_ROWS.items():
        score_once("passages", f"ordinary {name}", accuracy.ordinary_texts, name, rows, DRAWS)
    for draw in range(DRAWS):
        for name in INTENTS:
            score_once("passages", f"wrapped {name} {draw}", accuracy.wrapped_requests, name, draw)
    for name in INTENTS:
        score_once("passages", f"tuned {name} 0", accuracy.fine_tuned, name, 0)
