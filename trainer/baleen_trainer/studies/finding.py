"""Find the papers' data in the user's folder, and say where to get what isn't there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from baleen_core.errors import BaleenError

SEARCH_DEPTH = 3
_TABLE = r"\.(data|csv|tsv|arff)(\.gz)?"
_FOLDER = r"(\.zip|\.tgz|\.tar(\.\w+)?)?"
_ENRON = "the preprocessed Enron-Spam sets at https://www2.aueb.gr/users/ion/data/enron-spam/"


class MissingDataError(BaleenError):
    """The text says what to put in the data folder, and where it comes from."""


@dataclass(frozen=True)
class Item:
    name: str
    pattern: str
    origin: str


SPAMBASE = Item(
    "spambase.data",
    rf"(.*_)?spambase(_csv)?{_TABLE}",
    "get it from https://archive.ics.uci.edu/dataset/94/spambase",
)
EMAILS = Item(
    "emails.csv",
    rf"emails{_TABLE}",
    "get it from https://www.kaggle.com/datasets/balaka18/email-spam-classification-dataset-csv",
)
ENRON1 = Item("enron1/", rf"enron1{_FOLDER}", f"it is one of {_ENRON}")
ENRON6 = Item("enron6/", rf"enron6{_FOLDER}", f"it is one of {_ENRON}")
SPAMASSASSIN = Item(
    "spamassassin/",
    rf"spamassassin{_FOLDER}",
    "fill it with the archives at https://spamassassin.apache.org/old/publiccorpus/",
)
PHISHING = Item(
    "phishing/",
    rf"phishing{_FOLDER}",
    "fill it with Jose Nazario's mailboxes from https://monkey.org/~jose/phishing/",
)
UK_2011 = Item(
    "uk-2011.csv",
    rf"uk[-_]?2011.*{_TABLE}",
    "we know of no public copy of this table of web spam, so ask the paper's authors",
)
ENRON_TABLE = Item("enron.arff", rf"enron{_TABLE}", "ask the paper's authors")
SPAM_AND_PHISHING = Item("spam-phishing/", rf"spam-phishing{_FOLDER}", "ask the paper's authors")


def find(folder: Path, item: Item) -> Path | None:
    """The match nearest to the top of `folder`, or the folder itself."""
    level = [folder.absolute()]
    for _ in range(SEARCH_DEPTH + 1):
        for path in level:
            if re.fullmatch(item.pattern, path.name, re.IGNORECASE):
                return path
        level = [child for path in level for child in _children(path)]
    return None


def require(folder: Path, item: Item) -> Path:
    found = find(folder, item)
    if found is None:
        raise MissingDataError(f"there is no {item.name} in {folder}; {item.origin}")
    return found


def _children(path: Path) -> Iterator[Path]:
    # The user's own spam and phishing are not the stand-in's, and folders of messages are large.
    if re.search(r"^spam-phishing$|^(\w+_)?(ham|spam)(_\d)?$|^\.", path.name):
        return
    try:
        yield from sorted(path.iterdir())
    except (NotADirectoryError, PermissionError, FileNotFoundError):
        return
