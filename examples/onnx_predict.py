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
classifier = json.loads((folder / "classifier.json").read_text())
texts = [classifier["prompt"] + text for text in texts]
if classifier["lower_case"]:
    texts = [text.lower() for text in texts]

encodings = Tokenizer.from_file(str(folder / "tokenizer.json")).encode_batch(texts)
inputs = {
    "input_ids": np.array([each.ids for each in encodings]),
    "attention_mask": np.array([each.attention_mask for each in encodings]),
}
(probabilities,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)
for row in probabilities:
    print(json.dumps([classifier["classes"][row.argmax()], float(row.max())]))
