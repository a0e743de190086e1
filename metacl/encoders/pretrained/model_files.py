"""A model's files as one local folder. A failed fetch is an error, never a missing file.

transformers and sentence-transformers take a file that they cannot fetch for one that the model
lacks, and go on with another pooling or tokenizer. So they are only ever given a whole folder.
"""

from pathlib import Path

from metacl.errors import InputError

_SETTINGS = ["modules.json", "*config*.json", "*.index.json", "*.jinja"]
_TOKENIZER = ["*tokenizer.json", "*token*_map.json", "*added_tokens.json", "*vocab.*", "*.model"]
_WANTED = [*_SETTINGS, *_TOKENIZER, "*merges.txt", "*model.safetensors", "*model-*.safetensors"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


def model_folder(name: str) -> Path:
    """The folder `name`, or else that model's folder in the hub's cache, which serves offline."""
    if Path(name).is_dir():
        return Path(name)
    folder = _download(name, _WANTED)
    listed = _listed_files(name, folder.name)
    if not listed and not _layout_is_known(name, folder):
        raise _not_fetched("modules.json")
    older_weights = [
        file
        for file in listed
        if Path(file).match("pytorch_model*.bin")
        and not any((folder / file).parent.glob("*.safetensors"))
    ]
    return _download(name, older_weights, folder.name) if older_weights else folder


def _download(name: str, patterns: list[str], commit: str | None = None) -> Path:
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(
            snapshot_download(
                name, revision=commit, allow_patterns=patterns, ignore_patterns=_OTHER_RUNTIMES
            )
        )
    except errors.GatedRepoError as error:
        raise InputError("it is gated; ask for access on the hub, and set HF_TOKEN") from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise InputError("it is neither a folder nor a model that the hub shows you") from error
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
        raise _not_fetched("a file of it") from error


def _listed_files(name: str, commit: str) -> list[str]:
    """All the model's files, as its download recorded them; none if it left no record."""
    from huggingface_hub import errors, get_cached_repo_tree

    try:
        return [file.path for file in get_cached_repo_tree(name, revision=commit)]
    except errors.CachedRepoTreeNotFoundError:
        return []


def _layout_is_known(name: str, folder: Path) -> bool:
    """False for a cache that only transformers has filled, since it never asks for modules.json."""
    from huggingface_hub import try_to_load_from_cache

    is_whole_download = (folder / ".gitattributes").exists()
    return is_whole_download or try_to_load_from_cache(name, "modules.json") is not None


def _not_fetched(what: str) -> InputError:
    return InputError(
        f"{what} is not in the cache and could not be fetched from the hub; try again with a "
        "connection, or pass a folder that holds the whole model"
    )
