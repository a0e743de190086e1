"""Models on the Hugging Face hub."""

import html
import re
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from metacl.errors import InputError
from metacl.storage import write_text
from metacl.store.folder import write_model
from metacl.store.saved_model import MANIFEST, SavedModel

# Accept one slash after the scheme, because `Path` collapses "//" into "/".
_SCHEME = re.compile(r"hf:[/\\]+")
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(.+))?", re.ASCII)
_PARTS = [f"*-{'[0-9a-f]' * 16}/*"]
_CLASSES_ON_THE_CARD = 200


class Address(NamedTuple):
    repository: str
    revision: str | None


def address_of(place: str | Path) -> Address | None:
    """Parse `hf://OWNER/NAME[@REVISION]`. Returns None for a local path."""
    if not (scheme := _SCHEME.match(str(place))):
        return None
    if not (name := _NAME.fullmatch(str(place)[scheme.end() :].replace("\\", "/"))):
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


def upload(model: SavedModel, address: Address) -> None:
    """Upload in one commit. An existing model card is kept, since its owner may have edited it."""
    from huggingface_hub import HfApi

    hub, (repository, revision) = HfApi(), address
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "model")
        write_model(model, folder)
        with _explained(f"cannot upload to {repository}"):
            hub.create_repo(repository, private=True, exist_ok=True)
            if not hub.file_exists(repository, "README.md", revision=revision):
                write_text(folder / "README.md", model_card(model, repository))
            hub.upload_folder(
                repo_id=repository,
                folder_path=folder,
                revision=revision,
                delete_patterns=_PARTS,
                commit_message="Save the model with metacl",
            )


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
        raise InputError(f"{failure}: {textwrap.shorten(str(error), 300)}") from error
