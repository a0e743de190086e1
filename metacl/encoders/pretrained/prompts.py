"""The prompts that well-known encoders need, but state only in their model cards."""

import re
from pathlib import Path

from metacl.storage import read_json

# Each model's name without its owner, and the prompt that its card gives for classification.
_PROMPTS = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": "query: ",
    r"nomic-embed-text-v1(\.5)?": "classification: ",
}


def known_prompt(model: str) -> str:
    """The prompt for a name on the hub, or for a folder with a copy of such a model, or ""."""
    for name in _names(model):
        for pattern, prompt in _PROMPTS.items():
            # The owner comes before "/" on the hub, "--" in its cache and "_" in older caches.
            if re.search(rf"(^|/|--|_){pattern}/?$", name, re.IGNORECASE):
                return prompt
    return ""


def _names(model: str) -> list[str]:
    folder = Path(model)
    if not folder.is_dir():
        return [model]
    real = folder.resolve()
    names = [folder.name, real.parents[1].name if real.parent.name == "snapshots" else real.name]
    if (folder / "config.json").is_file():
        names.append(str(read_json(folder / "config.json").get("_name_or_path")))
    return names
