"""An encoder's folder within a run or a model: how to rebuild it, as data only."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from metacl.encoders.base import Encoder
from metacl.encoders.checkpoints import load_tensors, save_tensors
from metacl.encoders.cnn.glove_cnn import GloveCNN
from metacl.encoders.frozen import FrozenEncoder, fingerprint
from metacl.encoders.joined import JoinedEncoder
from metacl.encoders.pretrained import Pretrained
from metacl.encoders.pretrained.model_files import model_folder
from metacl.encoders.transformer import TransformerEncoder
from metacl.errors import InputError, warn
from metacl.storage import read_json, reading, write_json

ENCODERS: dict[str, Any] = {
    "glove-cnn": GloveCNN,
    "transformer": TransformerEncoder,
    "joined": JoinedEncoder,
}


def save_encoder(encoder: Encoder | FrozenEncoder, folder: Path) -> None:
    """Save how to rebuild the encoder. Trained weights are saved by the module that owns it.

    A frozen model from the hub is saved by name, since many runs share it; any other is copied.
    """
    if isinstance(encoder, JoinedEncoder | FrozenEncoder) and encoder.members:
        write_json(folder / "encoder.json", {"kind": "joined", "members": len(encoder.members)})
        members: Sequence[Encoder | FrozenEncoder] = encoder.members
        for number, member in enumerate(members):
            save_encoder(member, folder / str(number))
        return
    manifest: dict[str, Any] = {}
    if isinstance(encoder, FrozenEncoder):
        manifest = {"frozen": True, "fingerprint": encoder.fingerprint}
        encoder = encoder.encoder
        if encoder.name and not Path(encoder.name).exists():
            manifest |= {"hub_name": encoder.name, "hub_prompt": encoder.source.usage.prompt}
        else:
            save_tensors(folder / "frozen.safetensors", encoder.state_dict())
    kind = next(name for name, known in ENCODERS.items() if isinstance(encoder, known))
    write_json(folder / "encoder.json", {"kind": kind, "settings": encoder.settings, **manifest})
    if "hub_name" not in manifest:
        encoder.save_assets(folder)


def load_encoder(folder: Path, **changes: Any) -> nn.Module:
    """Rebuild what `save_encoder` wrote, with `changes` to its settings."""
    manifest = read_json(folder / "encoder.json")
    with reading(folder):
        if manifest["kind"] == "joined":
            folders = (folder / str(number) for number in range(manifest["members"]))
            members: list[Any] = [load_encoder(each, **changes) for each in folders]
            if isinstance(members[0], FrozenEncoder):
                return FrozenEncoder(JoinedEncoder([member.encoder for member in members]))
            return JoinedEncoder(members)
        kind, name = ENCODERS[manifest["kind"]], manifest.get("hub_name")
        if name and (kind is not TransformerEncoder or Path(name).exists()):
            raise InputError(f"{folder} names {name!r}, which is a path and not a model on the hub")
        # Use the prompt that the run recorded. If it recorded none, do not take one from the model
        # card.
        prompt = manifest.get("hub_prompt", "")
        source = Pretrained.open(name, prompt) if name else kind.read_assets(folder)
        encoder = kind(source, **manifest["settings"] | changes)
        if "frozen" not in manifest:
            return encoder
        if not name:
            encoder.load_state_dict(load_tensors(folder / "frozen.safetensors")[0])
        frozen = FrozenEncoder(encoder)
    stored = manifest.get("fingerprint", frozen.fingerprint)
    if name and stored != frozen.fingerprint and stored != _older_fingerprint(encoder, name):
        warn(f"the weights or the tokenizer of {name} are not those that this run was trained on")
    return frozen


def _older_fingerprint(encoder: TransformerEncoder, name: str) -> str | None:
    """The fingerprint that release 0.2 gave a sentence-transformers model of the usual layout.

    It hashed the dense layers and the lower-casing as the files state them, not as they are loaded.
    """
    from transformers import AutoTokenizer

    folder = model_folder(name)
    if not (folder / "sentence_bert_config.json").is_file():
        return None
    dense = [read_json(file) for file in sorted(folder.glob("*_Dense/config.json"))]
    lower_case = read_json(folder / "sentence_bert_config.json").get("do_lower_case", False)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    usage = replace(encoder.source.usage, dense=dense, lower_case=lower_case)
    return fingerprint(encoder, usage, tokenizer)
