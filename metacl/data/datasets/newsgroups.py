"""20 Newsgroups (Lang, 1995), in Jason Rennie's "bydate" form."""

import re
import tarfile
from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import PublicFile, fetch
from metacl.storage import reading

ARCHIVE = PublicFile(
    "20news/20news-bydate.tar.gz",
    "http://qwone.com/~jason/20Newsgroups/20news-bydate.tar.gz",
    "sha256:8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610",
)
_QUOTE = re.compile(r"^\s*(\w{0,4}>|[|:}]|in article\b)|\b(writes|wrote)\s*:", re.IGNORECASE)
_RULE = re.compile(r"^\s*[-_=*~]{2,}\s*$")
_LONGEST_SIGNATURE = 12


def load_newsgroups(data_dir: Path | None = None, cleaned: bool = True) -> Corpus:
    """Every post that has words, as `body` leaves it or, if not `cleaned`, as `whole_post` does."""
    text_of = body if cleaned else whole_post
    path = fetch(ARCHIVE, data_dir)
    posts = []
    with reading(path), tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                posts.append((Path(member.name), text_of(file.read().decode("latin-1"))))
    posts = sorted(post for post in posts if re.search(r"\w", post[1]))
    groups = [name.parent.name for name, _ in posts]
    descriptions = {group: group.replace(".", " ") for group in groups}
    return Corpus([text for _, text in posts], groups, descriptions)


def whole_post(post: str) -> str:
    """A post as in the `20news-18828` edition: of its header, only From and Subject are left."""
    header, _, rest = post.partition("\n\n")
    kept = [line for line in header.split("\n") if line.startswith(("From:", "Subject:"))]
    return " ".join(" ".join([*kept, rest]).split())


def body(post: str) -> str:
    """A post without its header, quotes and signature, which all give its group away."""
    lines = [line for line in post.partition("\n\n")[2].split("\n") if not _QUOTE.search(line)]
    ends = [
        number
        for number, line in enumerate(lines)
        if line.rstrip() == "--"
        or (_RULE.match(line) and number >= max(1, len(lines) - _LONGEST_SIGNATURE))
    ]
    return " ".join(" ".join(lines[: min(ends, default=None)]).split())
