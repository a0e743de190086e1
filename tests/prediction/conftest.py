import pytest

from metacl import FewShotClassifier
from tests import toys


@pytest.fixture(scope="session")
def predictor(bert):
    corpus = toys.corpus(classes=4, per_class=5)
    classifier = FewShotClassifier(bert, steps=0, precision="fp32", descriptions={"class0": "w20"})
    return classifier.fit(corpus.texts, corpus.labels).predictor_


@pytest.fixture(scope="session")
def pair(bert):
    """A predictor on two encoders, which differ in their prompts, poolings and length limits."""
    from metacl.encoders import JoinedEncoder, TransformerEncoder

    class OnTwoEncoders(FewShotClassifier):
        def _new_encoder(self):
            first = TransformerEncoder(bert, precision="fp32")
            second = TransformerEncoder(bert, "max", "w9: ", max_length=32, precision="fp32")
            return JoinedEncoder([first, second])

    corpus = toys.corpus(classes=4, per_class=5)
    return OnTwoEncoders(steps=2).fit(corpus.texts, corpus.labels).predictor_
