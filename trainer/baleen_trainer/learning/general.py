"""What mail in general looks like: the hashed features of some public mail, shipped with Baleen.

Every `default` model learns its evidence from these too, each counting for less than one of the
site's own. The file has numbers, and for each view the set of slots that a message touches. It has
no text, and no order from which text could be put together. `models/build.py` writes it, and the
starter, whose weights are those that every `default` model starts from.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from baleen_core.columns.weights import Floats
from baleen_core.model.classifiers.bounded import BoundedLinear
from baleen_core.model.model import STARTER, Model
from baleen_trainer import tuning
from baleen_trainer.classifiers.stacking import BIAS
from baleen_trainer.features.examples import Example
from baleen_trainer.folds import Flags
from baleen_trainer.learning.evidence import BITS, Mail

PATH = Path(__file__).with_name("general.npz")
# Each source is scored by models that didn't learn its block, as an unfamiliar kind of mail is.
BLOCK_OF = {
    "newsletters": 0,
    "notices": 1,
    "assorted": 1,
    "commercial": 2,
    "spamassassin": 3,
    "bounces": 4,
    "scams": 4,
}


@dataclass(frozen=True)
class GeneralMail:
    """The shipped mail, a row for each message. Some rows lack the hashes of some views."""

    sources: NDArray[np.str_]
    labels: Flags
    values: Mapping[str, Floats]  # by column
    hashes: Mapping[str, Sequence[bytes]]  # by the first view of each table
    originals: NDArray[np.uint64]  # each message's `Features.author_and_date`

    def for_view(self, view: str, own: float = 0.0) -> Mail:
        """Return the mail for one view to learn. It weighs less, the more `own` mail a site has."""
        least, most = tuning.GENERAL_WEIGHT
        weight = max(most * min(tuning.GENERAL_FADES_FROM / max(own, 1), 1), least)
        blocks = np.array([BLOCK_OF[source] for source in self.sources], dtype=np.intp)
        rows = self.hashes.get(view, [b""] * len(blocks))
        weights = np.array([weight * bool(row) for row in rows])
        return Mail([[row] for row in rows], self.labels, blocks, weights)

    def only(self, chosen: Flags) -> Self:
        """Return just the chosen messages."""
        kept = np.flatnonzero(chosen)
        return type(self)(
            self.sources[kept],
            self.labels[kept],
            {name: column[kept] for name, column in self.values.items()},
            {name: [rows[row] for row in kept.tolist()] for name, rows in self.hashes.items()},
            self.originals[kept],
        )

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"sources": self.sources, "labels": self.labels}
        arrays["originals"] = self.originals
        arrays |= {"columns": list(self.values), "views": list(self.hashes)}
        arrays["values"] = np.array(list(self.values.values()), dtype=np.float32)
        for view, rows in self.hashes.items():
            arrays |= {f"{view} {name}": array for name, array in _packed(rows).items()}
        np.savez_compressed(path, **arrays)


@cache
def load(path: Path = PATH) -> GeneralMail:
    with np.load(path) as file:
        values = dict(zip(file["columns"].tolist(), file["values"].astype(float), strict=True))
        hashes = {
            view: _unpacked(*(file[f"{view} {name}"] for name in ("slots", "sizes", "gaps")))
            for view in file["views"].tolist()
        }
        return GeneralMail(file["sources"], file["labels"], values, hashes, file["originals"])


def for_site(examples: Iterable[Example], left_out: Sequence[str] = ()) -> GeneralMail:
    """Return the general mail without the messages that the site has too.

    A site that trains on public mail has some. Such a copy would teach its own label to the fold
    that is to judge it.
    """
    mail = load()
    digests = (example.features.author_and_date for example in examples)
    copies = np.array([digest for digest in digests if digest], np.uint64)
    return mail.only(~np.isin(mail.sources, left_out) & ~np.isin(mail.originals, copies))


def includes(examples: Sequence[Example]) -> Flags:
    """For each example, whether the general mail has it too, so that the starter learned it."""
    originals = np.array([example.features.author_and_date for example in examples], np.uint64)
    return np.isin(originals, load().originals) & (originals > 0)


@cache
def _starter_weights() -> dict[str, float]:
    starter = Model.load(STARTER)
    assert isinstance(starter.classifier, BoundedLinear)
    weights = dict(
        zip(starter.manifest.columns, starter.classifier.weights[0].tolist(), strict=True)
    )
    return weights | {BIAS: float(starter.classifier.bias[0])}


def general_weights(names: Iterable[str]) -> dict[str, float]:
    """Return the general model's weights, or none if `names` lacks one of its columns."""
    weights = _starter_weights() | {"evidence:words": tuning.WORDS_PRIOR}
    return weights if weights.keys() <= {*names, BIAS} else {}


def _packed(rows: Sequence[bytes]) -> dict[str, NDArray[Any]]:
    """Pack each row's slots as gaps. The commonest slots are numbered first, to compress well."""
    sets = [np.unique(np.frombuffer(row, np.uint32) >> np.uint32(32 - BITS)) for row in rows]
    counts = np.bincount(np.concatenate(sets), minlength=1 << BITS)
    order = np.argsort(-counts, kind="stable")
    rank = np.argsort(order)
    gaps = np.concatenate([np.diff(np.sort(rank[slots]), prepend=0) for slots in sets])
    slots = np.diff(order[: np.count_nonzero(counts)], prepend=0)
    return {"slots": _planes(slots), "sizes": np.array(list(map(len, sets))), "gaps": _planes(gaps)}


def _planes(numbers: NDArray[Any]) -> NDArray[np.uint8]:
    """Split 32-bit numbers into four arrays of bytes, which compress better."""
    return np.ascontiguousarray(numbers.astype("<i4").view(np.uint8).reshape(-1, 4).T)


def _numbers(planes: NDArray[np.uint8]) -> NDArray[np.int32]:
    return np.ascontiguousarray(planes.T).view("<i4").ravel()


def _unpacked(slots: NDArray[Any], sizes: NDArray[Any], gaps: NDArray[Any]) -> list[bytes]:
    hashes = np.cumsum(_numbers(slots)).astype(np.uint32) << np.uint32(32 - BITS)
    rows = np.split(_numbers(gaps), np.cumsum(sizes)[:-1])
    return [np.sort(hashes[np.cumsum(row)]).tobytes() for row in rows]
