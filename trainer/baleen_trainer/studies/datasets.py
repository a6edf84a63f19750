"""The papers' data as rows and labels. Each loader raises MissingDataError if it isn't there.

Where a paper's own data can't be had, the user's copy is taken if there is one, and else a
stand-in that is named as such.
"""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from baleen_core.columns.groups import keywords, tokens
from baleen_core.columns.word_counts import WordCounts
from baleen_core.errors import BaleenError
from baleen_core.message import parse
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather, tell_skipped
from baleen_trainer.features.values import count_rows
from baleen_trainer.features.vocabulary import choose_keywords
from baleen_trainer.sources.index import read_index
from baleen_trainer.sources.mail import Mail, read_path
from baleen_trainer.sources.tables import read_table
from baleen_trainer.studies import finding
from baleen_trainer.studies.finding import find, require

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Labels = NDArray[np.bool_]

MIN_EACH = 20  # so that each of 20 folds has both classes
SAMPLE_SEED = 0


@dataclass(frozen=True)
class Data:
    """A labelled data set. `positive` names the class that is labelled True."""

    name: str
    labels: Labels
    copies: Indices  # rows with the same number are duplicates
    # All the rows, in columns that were chosen by looking only at the rows given.
    rows: Callable[[Indices], Floats]
    positive: str = "spam"

    def __post_init__(self) -> None:
        distinct = self.labels[np.unique(self.copies, return_index=True)[1]]
        if min(distinct.sum(), (~distinct).sum()) < MIN_EACH:
            raise BaleenError(f"{self.name} needs at least {MIN_EACH} distinct rows of each class")


def spambase(folder: Path) -> Data:
    return _table("Spambase", require(folder, finding.SPAMBASE))


def emails(folder: Path) -> Data:
    return _table("emails.csv", require(folder, finding.EMAILS))


def uk_2011(folder: Path) -> Data:
    return _table("UK-2011", require(folder, finding.UK_2011))


def enron_table(folder: Path) -> Data:
    if path := find(folder, finding.ENRON_TABLE):
        return _table("the Enron table", path)
    mails = _sample(labelled_mail(require(folder, finding.ENRON1)), 1072)
    return _keywords("a stand-in from enron1", mails, 1054, statistics=False)


def enron6(folder: Path) -> Data:
    return _keywords("enron6", labelled_mail(require(folder, finding.ENRON6)), 94)


def spamassassin(folder: Path) -> Data:
    """Load 82 keywords and six statistics, for the BDE paper's 88 undefined columns."""
    mails = labelled_mail(require(folder, finding.SPAMASSASSIN))
    return _keywords("SpamAssassin", mails, 88 - len(keywords.STATISTICS))


def spam_and_phishing(folder: Path) -> Data:
    """Load spam and phishing without their headers, which give the collection away."""
    if path := find(folder, finding.SPAM_AND_PHISHING):
        name = "spam against phishing"
        mails = _label_by_folder(path, negative="spam", positive="phish")
        spam, phishing = ([mail for mail in mails if mail.spam == kind] for kind in (False, True))
    else:
        name = "a stand-in of SpamAssassin's spam against Nazario's phishing"
        phishing = _sample(list(read_path(require(folder, finding.PHISHING), tell_skipped)), 182)
        mails = labelled_mail(require(folder, finding.SPAMASSASSIN))
        spam = _sample([mail for mail in mails if mail.spam], 692)
    bodies = [WordCounts(parse(mail.raw).text.encode(errors="replace")) for mail in spam + phishing]
    labels = np.arange(len(bodies)) >= len(spam)
    rows = count_rows(bodies, list(tokens.COLUMNS))
    return replace(_fixed(name, rows, labels), positive="phishing")


def labelled_mail(path: Path) -> list[Mail]:
    """A corpus in order of arrival: by its index, or else by its folders' names and its dates."""
    if (path / "index").is_file():
        return list(read_index(path / "index", tell_skipped))
    mails = _label_by_folder(path, negative="ham", positive="spam")
    return sorted(mails, key=lambda mail: mail.arrival or 0)


def _label_by_folder(path: Path, *, negative: str, positive: str) -> list[Mail]:
    mails = []
    for mail in read_path(path, tell_skipped):
        inside = mail.source.removeprefix(str(path)).lower().replace("spam-phishing", "")
        named = re.findall(rf"(?<![a-z])({negative}|{positive})(?:ing)?(?![a-z])", inside)
        if named:
            mails.append(replace(mail, spam=named[0] == positive))
    return mails


def _table(name: str, path: Path) -> Data:
    table = read_table(path)
    return _fixed(name, table.rows, table.labels)


def _fixed(name: str, rows: Floats, labels: Labels) -> Data:
    return Data(name, labels, _number_copies(row.tobytes() for row in rows), lambda _: rows)


def _keywords(name: str, mails: list[Mail], count: int, *, statistics: bool = True) -> Data:
    examples = gather(mails, Plan((), keywords=count))
    counted = [WordCounts(example.features.text) for example in examples]
    always = count_rows(counted, list(keywords.STATISTICS) if statistics else [])

    def rows(seen: Indices) -> Floats:
        names = choose_keywords([examples[row] for row in seen.tolist()], count)
        return np.hstack([count_rows(counted, names), always])

    labels = np.array([example.spam for example in examples], dtype=bool)
    return Data(name, labels, _number_copies(tuple(each.words) for each in counted), rows)


def _number_copies(keys: Iterable[Hashable]) -> Indices:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)


def _sample(mails: list[Mail], count: int) -> list[Mail]:
    chosen = np.random.default_rng(SAMPLE_SEED).permutation(len(mails))[:count]
    return [mails[index] for index in sorted(chosen.tolist())]
