"""Models on the Hugging Face hub."""

import html
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from metacl.errors import InputError, warn
from metacl.storage import PlaceTaken, temporary_folder, write_text
from metacl.store.folder import write_model
from metacl.store.replacing import Replaces, check_replacement, entries_of, holds_texts, manifest_in
from metacl.store.saved_model import MANIFEST, SavedModel

# Accept one slash after the scheme, because `Path` collapses "//" into "/".
_SCHEME = re.compile(r"hf:[/\\]+")
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(.+))?", re.ASCII)
_PARTS = [f"*-{'[0-9a-f]' * 16}/*"]
_IN_A_NEW_REPOSITORY = {".gitattributes", "README.md"}
_CLASSES_ON_THE_CARD = 200


class Address(NamedTuple):
    repository: str
    revision: str | None


class _Repository(NamedTuple):
    files: list[str]
    manifest: dict[str, Any] | None
    commit: str | None


def address_of(place: str | Path) -> Address | None:
    """Parse `hf://OWNER/NAME[@REVISION]`. Returns None for a local path."""
    scheme = _SCHEME.match(str(place))
    if not scheme:
        return None
    name = _NAME.fullmatch(str(place)[scheme.end() :].replace("\\", "/"))
    if not name:
        raise InputError(f"{place} is not of the form hf://OWNER/NAME")
    return Address(name[1], name[2])


def bare_name(place: str | Path) -> Address | None:
    """Parse the string `OWNER/NAME`, unless a local folder OWNER suggests that it is a path."""
    name = _NAME.fullmatch(place) if isinstance(place, str) else None
    if not name or Path(Path(place).parts[0]).exists() or name[1].lower().endswith(".zip"):
        return None
    return Address(name[1], name[2])


def download(address: Address) -> Path:
    """The model's folder in the hub's cache, which also serves when there is no network."""
    from huggingface_hub import snapshot_download

    with _explained(f"{address.repository} is not a folder here, and the hub did not give it"):
        return Path(
            snapshot_download(
                address.repository, revision=address.revision, allow_patterns=[MANIFEST, *_PARTS]
            )
        )


def refuse_unless_replaceable(
    address: Address, kind: str | None, replaces: Replaces
) -> _Repository:
    """Refuse a repository that holds anything but a model to replace. Returns what it holds."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import RepositoryNotFoundError

    hub, (name, revision) = HfApi(), address
    with _explained(f"cannot upload to {name}"), temporary_folder() as folder:
        try:
            info = hub.model_info(name, revision=revision)
        except RepositoryNotFoundError:
            return _Repository([], None, None)
        files = [file.rfilename for file in info.siblings or ()]
        manifest = None
        if MANIFEST in files:
            copy = hub.hf_hub_download(name, MANIFEST, revision=info.sha, local_dir=folder)
            manifest = manifest_in(Path(str(copy)).read_bytes())
    own = _IN_A_NEW_REPOSITORY | (entries_of(manifest) if manifest else set())
    if others := sorted(file for file in files if file.split("/")[0] not in own):
        raise PlaceTaken(
            f"hf://{name} holds {others[0]!r}, which is no part of a metacl model; choose another"
        )
    if manifest:
        # Earlier commits keep the training texts, so a copy without them loses nothing.
        replaces = "model" if replaces == "copy" else replaces
        check_replacement(f"hf://{name}", manifest, files, kind, replaces)
    return _Repository(files, manifest, info.sha)


def upload(model: SavedModel, address: Address, replaces: Replaces) -> None:
    """Upload in one commit. Only an earlier model's own files are replaced or removed."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    hub, (name, revision) = HfApi(), address
    with temporary_folder() as folder:
        write_model(model, folder)
        with _explained(f"cannot upload to {name}"):
            hub.create_repo(name, private=True, exist_ok=True)
        earlier = refuse_unless_replaceable(address, model.embedder.kind, replaces)
        if "README.md" not in earlier.files:  # its owner may have edited the card
            write_text(folder / "README.md", model_card(model, name))
        files = filter(Path.is_file, folder.rglob("*"))
        new = {file.relative_to(folder).as_posix(): file for file in files}
        unused = sorted(set(earlier.files) - _IN_A_NEW_REPOSITORY - set(new))
        with _explained(f"cannot upload to {name}"):
            additions = [CommitOperationAdd(*each) for each in new.items()]
            hub.create_commit(
                name,
                [*map(CommitOperationDelete, unused), *additions],
                commit_message="Save the model with metacl",
                revision=revision,
                parent_commit=earlier.commit,  # so the hub refuses if another came in between
            )
    if earlier.manifest and holds_texts(earlier.manifest) and not model.rows:
        warn(f"the earlier model's training texts are still in the history of hf://{name}")


def model_card(model: SavedModel, repository: str) -> str:
    """The model card's Markdown. It names the classes, and shows no training text."""
    classes = model.values["label_space"]["classes"]
    # One block of HTML, in which a label cannot become Markdown or markup.
    items = "".join(
        f"<li>{html.escape(' '.join(str(label).split()))}</li>"
        for label in classes[:_CLASSES_ON_THE_CARD]
    )
    if len(classes) > _CLASSES_ON_THE_CARD:
        items += f"<li>and {len(classes) - _CLASSES_ON_THE_CARD:,} more</li>"
    return textwrap.dedent(f"""\
        ---
        library_name: metacl
        pipeline_tag: text-classification
        tags:
        - metacl
        - few-shot
        ---

        # {repository}

        A text classifier made with metacl.

        ```python
        from metacl import Predictor

        print(Predictor.load("hf://{repository}").predict(["A text to classify"]))
        ```

        ## Classes

        <ul>{items}</ul>
        """)


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    """Turn any error from the hub's client or its HTTP library into a one-line `InputError`."""
    try:
        yield
    except Exception as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 412:
            raise PlaceTaken(f"{failure}: someone else changed it meanwhile") from error
        raise InputError(f"{failure}: {textwrap.shorten(str(error), 300)}") from error
