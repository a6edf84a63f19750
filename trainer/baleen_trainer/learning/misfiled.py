"""Stop before a Junk folder under an unknown name is learned as ham.

A fitted model would have learned such a folder by heart, and one that never saw it would take
newsletters for spam too. So a folder must fail two tests, each with word counts from other blocks
of time: most of it scores nearer the spam than the ham, although its own other mail counts as ham;
and counts made just to tell it from the spam can't. Counts follow the majority, so unlike a margin
they don't bend to wrong labels.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from baleen_core.columns.weights import Floats
from baleen_core.errors import BaleenError
from baleen_core.settings.imap import is_url
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan, sorted_set
from baleen_trainer.features.gathering import SourceReader
from baleen_trainer.folds import BLOCKS, Blocks, Flags, evenly, time_blocks
from baleen_trainer.learning.evidence import BITS, Presence, learn_balance
from baleen_trainer.measures import ranking_error

MIN_MESSAGES = 20
SPAMMY_SHARE = 0.6  # of a folder's messages that must score nearer the spam
MIN_RANKING_ERROR = 0.2  # 1-AUC of a folder against the spam, where 0.5 is chance
SAMPLE = 500  # messages of a folder, and ten times as many of the spam
MAX_NAMED = 5
# The first of these that the recipe or the mask has. Headers alone would accuse ordinary inboxes.
TEXT_VIEWS = ("evidence:words", "evidence:passage", "evidence:text")


def refuse_junk_as_ham(examples: Sequence[Example], plan: Plan, reader: SourceReader) -> None:
    """Raise BaleenError with the names of the ham folders that hold spam, and the mend."""
    # False reports must not get a good folder accused.
    examples = [example for example in examples if example.reporter is None]
    folders: defaultdict[str, list[Example]] = defaultdict(list)
    for example in examples:
        if not example.spam:
            folders[reader.folders.get(example.source, "")].append(example)
    spam = [example for example in examples if example.spam]
    tables = [n for view in TEXT_VIEWS for n, names in enumerate(plan.tables) if view in names]
    if len(spam) < BLOCKS or not tables or not any(folders):
        return
    if found := sorted(set(_spam_folders(folders, spam, tables[0])) - {"", *reader.vouched_for}):
        raise BaleenError(_complaint(found))


def where_spam_may_be(reader: SourceReader) -> str:
    """Return advice, for a site with little spam, that names the folders taken as ham."""
    names = sorted({Path(folder).name for folder in reader.folders.values() if folder})
    return (
        f"If spam is kept in a folder taken as ham ({', '.join(names[:20])}), add it with --spam."
    )


def _complaint(folders: list[str]) -> str:
    paths = " ".join(map(shlex.quote, folders[:MAX_NAMED]))
    more = f" and {len(folders) - MAX_NAMED:,} more" if len(folders) > MAX_NAMED else ""
    can_be_named = all(is_url(path) or Path(path).exists() for path in folders)
    packed = "" if can_be_named else " Unpack the archive first."
    return (
        f"{paths}{more} would be learned as ham, but the mail there scores as spam.{packed} If it "
        f"is spam, move it to Junk or, unless it is an inbox, train with `--spam {paths}`. If it "
        f"is wanted, train with `--ham {paths}` on top of the options that you gave"
    )


def _spam_folders(
    folders: dict[str, list[Example]], spam: list[Example], table: int
) -> Iterator[str]:
    """Yield the ham folders that fail both tests. `table` says which hashes to compare."""
    samples = [evenly(spam, 10 * SAMPLE), *(evenly(f, SAMPLE) for f in folders.values())]
    hashes = [[sorted_set(e.features.hashes[table][0]) for e in sample] for sample in samples]
    origins = np.repeat(np.arange(len(samples)), list(map(len, samples)))
    labels = origins == 0
    if (~labels).sum() < MIN_MESSAGES:
        return
    rows = [row for sample in hashes for row in sample]
    # Each folder is cut by its own time. The offset spreads those of a message or two.
    cuts = [np.arange(len(sample)) * BLOCKS // len(sample) for sample in samples]
    scores = _cross_validated_scores(rows, labels, (np.concatenate(cuts) + origins) % BLOCKS)
    spammy = scores > (np.median(scores[labels]) + np.quantile(scores[~labels], 0.25)) / 2

    # Many accounts may each have a little mail under one name.
    paths, namesakes = ["", *folders], defaultdict(list)
    for number, path in enumerate(paths[1:], start=1):
        namesakes[Path(path).name].append(number)
    groups = {(n,) for n in range(1, len(paths))} | set(map(tuple, namesakes.values()))
    starts = np.searchsorted(origins, np.arange(len(paths) + 1))
    for group in groups:
        members = [row for n in group for row in range(starts[n], starts[n + 1])]
        suspect = len(members) >= MIN_MESSAGES and spammy[members].mean() > SPAMMY_SHARE
        if suspect and _resembles_spam(evenly([rows[row] for row in members], SAMPLE), hashes[0]):
            yield from (paths[n] for n in group if spammy[starts[n] : starts[n + 1]].mean() > 0.5)


def _resembles_spam(folder: list[bytes], spam: list[bytes]) -> bool:
    """Whether word counts made to tell this folder from the spam fail to do so."""
    spam = evenly(spam, SAMPLE)
    labels = np.arange(len(folder) + len(spam)) >= len(folder)
    scores = _cross_validated_scores(folder + spam, labels, time_blocks(labels))
    return ranking_error(labels, scores) > MIN_RANKING_ERROR


def _cross_validated_scores(hashes: list[bytes], labels: Flags, blocks: Blocks) -> Floats:
    """Score each block by naive Bayes ratios that were learned from the other blocks."""
    presence, scores = Presence(hashes, BITS), np.zeros(len(labels))
    for block in range(BLOCKS):
        weights, masses, formula = learn_balance(presence, labels, blocks != block, 0)
        balance = presence.sums(weights) / (presence.sums(masses) + formula.floor)
        scores = np.where(blocks == block, balance, scores)
    return scores
