import pytest

from metacl.labelling.page.label_store import open_store


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "labels.sqlite") as opened:
        yield opened
