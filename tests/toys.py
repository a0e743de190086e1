"""Small data and models that need no download."""

import csv
import json

import numpy as np
import torch

from metacl.data import Corpus, SpannedText, WordVectors
from metacl.encoders import GloveCNN
from metacl.episodes import EpisodeSampler, Stage

WORDS = [f"w{number}" for number in range(80)]


def corpus(classes=12, per_class=10, seed=0, spans=False):
    """Each class has three words of its own, hidden among words that all classes share."""
    rng = np.random.default_rng(seed)
    texts, labels = [], []
    for label in range(classes):
        for _ in range(per_class):
            own = rng.choice(WORDS[20 + 3 * label :][:3], 2)
            text = " ".join(rng.permutation([*own, *rng.choice(WORDS[:20], rng.integers(2, 7))]))
            ends = [(0, text.index(" ")), (text.rindex(" ") + 1, len(text))]
            texts.append(SpannedText(text, ends) if spans else text)
            labels.append(f"class{label}")
    return Corpus(texts, labels)


def vectors():
    return WordVectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 8)).astype("f4"))


def glove(**settings):
    return GloveCNN(vectors(), **{"hidden": 12, "precision": "fp32"} | settings)


def episode(ways=3, shots=2, queries=2, seed=0, spans=False):
    return EpisodeSampler(corpus(spans=spans), shots, queries, seed=seed).draw(Stage(ways), 1)[0]


def gradients(module):
    return {
        name: torch.zeros_like(weight) if weight.grad is None else weight.grad.to_dense().clone()
        for name, weight in module.named_parameters()
    }


def write_table(path, rows, header=("text", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_vectors(path):
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(*vectors(), strict=True))
    path.write_text("\n".join(lines) + "\n")
    return path


def write_fewrel(path, data):
    relations = {}
    for text, label in data:
        tokens = text.split()
        row = {"tokens": tokens, "h": ["", "", [[0]]], "t": ["", "", [[len(tokens) - 1]]]}
        relations.setdefault(label, []).append(row)
    path.write_text(json.dumps(relations))
    return path


def write_bert(folder):
    """A random three-layer BERT that knows the toy words and the alphabet."""
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*special, *"[]{}:", *WORDS, *letters, *(f"##{letter}" for letter in letters)]
    BertTokenizer({token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = BertConfig(
        vocab_size=len(tokens), intermediate_size=16, max_position_embeddings=64, **sizes
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = BertModel(config)
        torch.nn.init.normal_(model.embeddings.word_embeddings.weight, std=0.3)
        model.save_pretrained(folder)
    return folder


def write_architecture(folder, bert, model_type, **settings):
    """A random one-layer model of another architecture, with the toy BERT's tokenizer."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 200}
    config = AutoConfig.for_model(model_type, **sizes | settings)
    AutoModel.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(bert).save_pretrained(folder)
    return str(folder)


def table_predictor(classes=("low", "high")):
    """A model that loads at once. The words w0 to w39 stand for the first class."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    from metacl.labels import OneLabel
    from metacl.prediction import Calibration, Predictor
    from metacl.prediction.embedders.distilled import TableEmbedder
    from metacl.prediction.heads import LinearHead
    from metacl.reading import TextReader

    tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate([*WORDS, "?"])}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    table = np.repeat([[1.0, 0], [0, 1], [0, 0]], [40, 40, 1], axis=0)
    return Predictor(
        OneLabel(tuple(classes)),
        TableEmbedder(TextReader(tokenizer, max_length=16), table),
        LinearHead(np.eye(2), np.zeros(2)),
        Calibration(0.5),
    )


def several_labels(rows, seed=0):
    """Texts and their lists of labels. The words w20, w30 and w40 stand for a, b and c."""
    rng, words = np.random.default_rng(seed), {"a": "w20", "b": "w30", "c": "w40"}
    labels = [[name for name in words if rng.random() < 0.4] for _ in range(rows)]
    noise = rng.choice(WORDS[:6], (rows, 3)).tolist()
    return [" ".join([*map(words.get, own), *noise.pop()]) for own in labels], labels
