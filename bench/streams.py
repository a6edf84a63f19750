"""The public streams of labelled mail, split as every comparison splits them.

A filter learns the first half of a stream's index, and is then frozen to score the second.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from rigs import Unavailable

ENRON = tuple(f"enron{number}" for number in range(1, 7))
STREAMS = ("spamassassin", *ENRON, "lists")

OTHER_VERDICTS = re.compile(
    rb"^X-(?:Spam|Bogosity|Rspamd).*\n(?:[ \t].*\n)*", re.IGNORECASE | re.MULTILINE
)
END_OF_HEADER = re.compile(rb"\n\r?\n")


@dataclass(frozen=True)
class Sample:
    path: Path
    spam: bool


@dataclass(frozen=True)
class Stream:
    name: str
    samples: list[Sample]

    @property
    def train(self) -> list[Sample]:
        return self.samples[: len(self.samples) // 2]

    @property
    def test(self) -> list[Sample]:
        return self.samples[len(self.samples) // 2 :]


def index_of(name: str) -> Path:
    """The stream's index, in the folder that BALEEN_CORPORA names."""
    corpora = Path(os.environ.get("BALEEN_CORPORA", "")).resolve()
    index = corpora / ("enron" if name in ENRON else "") / name / "index"
    if not index.is_file():
        raise Unavailable(f"{index} is missing: set BALEEN_CORPORA (see docs/benchmarks.md)")
    return index


def load(name: str) -> Stream:
    """The stream as it is published."""
    index = index_of(name)
    lines = (line.split(maxsplit=1) for line in index.read_text().splitlines())
    return Stream(name, [Sample(index.parent / path, label == "spam") for label, path in lines])


def tidied(name: str, work: Path) -> Stream:
    """A copy of the stream for the peers, who would learn other filters' verdicts from it."""
    folder = work / "mail" / name
    folder.mkdir(parents=True, exist_ok=True)
    copies = []
    for number, sample in enumerate(load(name).samples):
        path = folder / f"{number:05}.eml"
        if not path.exists():
            path.write_bytes(tidy(sample.path.read_bytes(), enron=name in ENRON))
        copies.append(Sample(path, sample.spam))
    return Stream(name, copies)


def tidy(raw: bytes, *, enron: bool) -> bytes:
    """Drop the mbox From line and earlier verdicts. Enron's mail lacks its blank line."""
    if enron:
        return raw.replace(b"\n", b"\n\n", 1)
    if raw.startswith(b"From "):
        raw = raw.partition(b"\n")[2]
    blank = END_OF_HEADER.search(raw)
    end = blank.start() + 1 if blank else len(raw)
    return OTHER_VERDICTS.sub(b"", raw[:end]) + raw[end:]
