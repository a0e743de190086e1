import os

import pytest

from metacl.augment.wordnet import require_wordnet
from metacl.errors import InputError


@pytest.fixture(scope="session")
def wordnet():
    """Skips a test where WordNet is missing, except in CI, where that would hide a fault."""
    try:
        require_wordnet()
    except InputError as error:
        (pytest.fail if "CI" in os.environ else pytest.skip)(str(error))
