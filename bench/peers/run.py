"""One run of the comparison: its choices, its filters, and the scores that its parts share.

Scores and Baleen's models are kept in the work folder. A later run makes them anew, unless it
is told to reuse a filter's.
"""

import json
import math
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from baleen_trainer.folds import evenly
from bench import streams
from bench.filters import Filter
from bench.filters.baleen import Baleen
from bench.filters.bogofilter import Bogofilter
from bench.filters.rspamd import Rspamd
from bench.filters.spamassassin import SpamAssassin
from bench.streams import Sample, Stream

PEERS = ("bogofilter", "rspamd", "spamassassin")
Scores = NDArray[np.float64]
Labels = NDArray[np.bool_]


def progress(step: str) -> None:
    print(step, file=sys.stderr, flush=True)


def paths(samples: Sequence[Sample]) -> list[Path]:
    return [sample.path for sample in samples]


def labels(samples: Sequence[Sample]) -> Labels:
    return np.array([sample.spam for sample in samples])


@dataclass
class Run:
    work: Path
    streams: Sequence[str]
    peers: Sequence[str]
    reuse: Collection[str] = ()
    sample: int | None = None  # How many messages of each second half SpamAssassin scores.
    _made: set[Path] = field(default_factory=set)

    @property
    def hard_streams(self) -> list[str]:
        """Those that count in means and totals. Every filter finds `lists` easy."""
        return [name for name in self.streams if name != "lists"] or list(self.streams)

    def stream(self, name: str, filter_name: str = "baleen") -> Stream:
        """Baleen reads the mail as it is published; the peers get it tidied."""
        return streams.load(name) if filter_name == "baleen" else streams.tidied(name, self.work)

    def peer(self, name: str) -> Filter:
        if name.startswith("rspamd"):
            return Rspamd(self.work / "hyperscan", bulk=name == "rspamd-bulk")
        return Bogofilter() if name == "bogofilter" else SpamAssassin()

    def model(self, stream: str, *options: str) -> Path:
        """Baleen's model of the stream's first half, trained with these options."""
        path = self.work / "models" / f"{stream}{''.join(options)}.model"
        if self._is_needed(path, "baleen"):
            with Baleen(*options, model=path) as baleen:
                baleen.learn(self.stream(stream).train)
            self._made.add(path)
        return path

    def scores(self, name: str, stream: str, *options: str) -> Scores:
        """A filter's scores for the second half of a stream, once it has learned the first.

        A message left out of the sample has NaN.
        """
        sample = self.sample if name == "spamassassin" else None

        def compute() -> list[float]:
            mail = self.stream(stream, name)
            if name == "baleen":
                with Baleen(model=self.model(stream, *options)) as trained:
                    return trained.score(paths(mail.test))
            with self.peer(name) as peer:
                peer.learn(mail.train)
                chosen = paths(evenly(mail.test, sample))
                scores = dict(zip(chosen, peer.score(chosen), strict=True))
            return [scores.get(path, math.nan) for path in paths(mail.test)]

        return self.kept(name, stream + "".join(options), compute)

    def kept(self, name: str, key: str, compute: Callable[[], list[float]]) -> Scores:
        """The filter's scores under this key, computed unless they are at hand."""
        path = self.work / "scores" / name / f"{key}.json"
        if self._is_needed(path, name.removesuffix("-bulk")):
            path.write_text(json.dumps(compute()))
            self._made.add(path)
        return np.array(json.loads(path.read_text()), dtype=np.float64)

    def _is_needed(self, path: Path, owner: str) -> bool:
        if path in self._made or (owner in self.reuse and path.exists()):
            return False
        progress(f"making {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        return True
