from pathlib import Path

from benchmarks.tables import filled
from benchmarks.tables.plots import draw_all

DOCS = Path(__file__).parents[2] / "docs"

for path in DOCS.glob("*.md"):
    path.write_text(filled(path.read_text("utf-8")), "utf-8")
draw_all(DOCS)
