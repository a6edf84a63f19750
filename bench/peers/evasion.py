"""How much spam Baleen and bogofilter still catch once the test spam is disguised.

Neither learns the disguises. Both read the same files, and keep the thresholds that they had.
"""

import itertools
from collections.abc import Callable, Iterator
from email import message_from_bytes
from functools import partial
from pathlib import Path

import numpy as np

from bench import disguises
from bench.disguises import HIDING, SEEMING
from bench.filters import Filter
from bench.filters.baleen import Baleen
from bench.peers.figures import FLAGGED_HAM, percent, table
from bench.peers.run import Run, labels, progress

RAW_STREAMS = ("spamassassin", "lists")  # Enron's mail has no MIME structure left to play with.
OFFICE_STREAM = "enron1"
PADDING = 4096
Disguise = Callable[[bytes, str], bytes]
VISIBLE: dict[str, Disguise] = {"Before": disguises.padded_before, "After": disguises.padded_after}
UNSEEN: dict[str, Disguise] = {
    **{f"Hidden: {way}": partial(disguises.padded_unseen, html) for way, html in HIDING.items()},
    "Far below": disguises.padded_far_below,
    "As the plain part": disguises.behind_a_plain_part,
    "As an earlier HTML part": disguises.behind_an_html_part,
    "Attached": disguises.with_an_attachment,
    **{
        f"Hidden, and the spam seems so: {way}": partial(disguises.seeming_hidden, html)
        for way, html in SEEMING.items()
    },
    "Words split by hidden letters": disguises.in_split_words,
    "Written backwards": disguises.backwards,
    "The spam as an attachment": disguises.as_an_attachment,
    "Look-alike letters": disguises.in_look_alikes,
}


def measure(run: Run) -> Iterator[str]:
    for stream in (name for name in RAW_STREAMS if name in run.streams):
        with Baleen(model=run.model(stream)) as baleen, run.peer("bogofilter") as bogofilter:
            bogofilter.learn(run.stream(stream, "bogofilter").train)
            yield compare(run, stream, {"baleen": baleen, "bogofilter": bogofilter})


def compare(run: Run, stream: str, filters: dict[str, Filter]) -> str:
    test = run.stream(stream, "bogofilter").test
    spam = [sample.path.read_bytes() for sample in test if sample.spam]
    is_ham = ~labels(test)
    highest_passed = {
        name: np.quantile(run.scores(name, stream)[is_ham], 1 - FLAGGED_HAM, method="higher")
        for name in filters
    }
    rates = {}
    for title, disguise, fillers in cases(run, stream):
        progress(f"{stream}: {title}")
        paths = written(run.work / "disguised", list(map(disguise, spam, fillers)))
        scores = {name: np.array(each.score(paths)) for name, each in filters.items()}
        at_rate = [np.mean(scores[name] > highest_passed[name]) for name in filters]
        at_cutoff = [np.mean(scores[name] >= each.cutoff) for name, each in filters.items()]
        rates[title] = np.array([*at_rate, *at_cutoff])
    control = rates["None"]
    rows = [
        [
            title,
            *(
                f"{percent(now)} ({100 * (now - was):+.1f})"
                for now, was in zip(caught, control, strict=True)
            ),
        ]
        for title, caught in rates.items()
    ]
    heads = [f"{name}, {point}" for point in ("1% of ham", "default") for name in filters]
    return table(f"Spam caught % (and the change) on {stream}", ["Disguise", *heads], rows)


def cases(run: Run, stream: str) -> Iterator[tuple[str, Disguise, Iterator[str]]]:
    yield "None", disguises.untouched, itertools.repeat("")
    office, own = ham_text(run, OFFICE_STREAM), ham_text(run, stream)
    for origin, text in (("office mail", office), ("the site's own ham", own)):
        for place, disguise in VISIBLE.items():
            yield f"{place}: {origin}", disguise, paddings(text)
    for title, disguise in UNSEEN.items():
        yield title, disguise, paddings(own)


def paddings(text: str) -> Iterator[str]:
    return (
        text[at : at + PADDING] for at in itertools.cycle(range(0, len(text) - PADDING, PADDING))
    )


def ham_text(run: Run, stream: str) -> str:
    """The plain text of the stream's test ham, which no filter has learned."""
    ham = (sample for sample in run.stream(stream, "bogofilter").test if not sample.spam)
    messages = (message_from_bytes(sample.path.read_bytes()) for sample in ham)
    parts = (part for message in messages for part in disguises.text_parts(message))
    return "\n".join(
        disguises.text_of(part)[:PADDING] for part in parts if part.get_content_subtype() == "plain"
    )


def written(folder: Path, messages: list[bytes]) -> list[Path]:
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{number:05}.eml" for number in range(len(messages))]
    for path, raw in zip(paths, messages, strict=True):
        path.write_bytes(raw)
    return paths
