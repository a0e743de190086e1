"""MkDocs hooks that make a site from pages whose links are written for the repository."""

import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

DOCS = Path(__file__).parents[1]
# The pages that lie outside docs/, and their names on the site.
OUTSIDE = {DOCS.parent / "README.md": "index.md", DOCS.parent / "CHANGELOG.md": "changelog.md"}
_LOCAL_LINK = re.compile(r"\[([^]]*)\]\((?!http|#)([^)#]+)([^)]*)\)")


def on_files(files: Files, config: Any) -> Files:
    for source, name in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(source)))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """The site holds no source code, so a link to a source file keeps only its text."""
    source, place = Path(page.file.abs_src_path), DOCS / page.file.src_uri

    def relinked(link: re.Match[str]) -> str:
        text, path, anchor = link.groups()
        target = (source.parent / path).resolve()
        if target in OUTSIDE:
            target = DOCS / OUTSIDE[target]
        elif target.exists() and not target.is_relative_to(DOCS):
            return text
        return f"[{text}]({Path(os.path.relpath(target, place.parent)).as_posix()}{anchor})"

    return _LOCAL_LINK.sub(relinked, markdown)
