"""Predict with an exported model. This needs onnxruntime, tokenizers and numpy, and no PyTorch.

python examples/onnx_predict.py MODEL/onnx "a text" "another text"
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

folder, texts = Path(sys.argv[1]), sys.argv[2:]
session = onnxruntime.InferenceSession(folder / "model.onnx")
copies = session.get_modelmeta().custom_metadata_map


def read(name):
    """Prefer the graph's own copy of a file, since the folder may be exported anew meanwhile."""
    return copies.get(name) or (folder / name).read_text(encoding="utf-8")


classifier = json.loads(read("classifier.json"))
inputs = {}
for number, encoder in enumerate([classifier, *classifier.get("more_encoders", [])]):
    suffix = f"_{number}" if number else ""
    prompted = [encoder["prompt"] + text for text in texts]
    if encoder["lower_case"]:
        prompted = [text.lower() for text in prompted]
    encodings = Tokenizer.from_str(read(f"tokenizer{suffix}.json")).encode_batch(prompted)
    inputs[f"input_ids{suffix}"] = np.array([each.ids for each in encodings])
    inputs[f"attention_mask{suffix}"] = np.array([each.attention_mask for each in encodings])

(probabilities,) = session.run(None, inputs)
threshold = classifier.get("threshold", 0)
for row in probabilities:
    if classifier.get("multi_label"):
        is_sure = np.maximum(row, 1 - row).prod() >= threshold
        labels = [classifier["classes"][column] for column in np.flatnonzero(row >= 0.5)]
        print(json.dumps(labels if is_sure else None))
    else:
        label = classifier["classes"][row.argmax()] if row.max() >= threshold else None
        print(json.dumps([label, float(row.max())]))
