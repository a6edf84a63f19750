"""A trained model: the mask's columns, a classifier, and thresholds, in one file.

The trainer, `baleen check` and the daemon all score through `Model.judge`. A file that is damaged,
or made for other column definitions, is a `ModelError` when it is read, never a wrong score.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import astuple
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np
from msgspec.structs import replace

from baleen_core import columns
from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups import memory, sender
from baleen_core.columns.weights import Evidence, Floats, Formula
from baleen_core.errors import BaleenError
from baleen_core.files import write_atomically
from baleen_core.message import Message
from baleen_core.model import classifiers, container, effects
from baleen_core.model.effects import Effects
from baleen_core.model.manifest import SPAM_SCORE, VERDICT_LABELS, Manifest
from baleen_core.model.reasons import code_of
from baleen_core.model.score import NO_TERMS, Score, Terms, add_up, with_documents, worse_of
from baleen_core.sender.facts import Facts, Recollection

STARTER = Path(__file__).with_name("starter.model")
MAX_FILE_BYTES = 1 << 30

_CLASSIFIER = "classifier/"


class ModelError(BaleenError):
    """A model that can't be used. The text names the file and the cause."""


def _zero(_: Analysis) -> float:
    return 0.0


class Model:
    def __init__(
        self,
        manifest: Manifest,
        classifier: classifiers.Classifier,
        evidence: Mapping[str, Evidence],
        typical: Floats,
    ) -> None:
        """`typical` is an ordinary row, against which each column's effect is measured."""
        self.manifest, self.classifier = manifest, classifier
        self.evidence, self.typical = dict(evidence), typical
        self.foreign_columns = [name for name in manifest.columns if not self._computes(name)]
        self._columns = (
            [] if self.foreign_columns else columns.functions(manifest.columns, evidence)
        )
        # Facts that training couldn't weigh, with the points that each adds to the score.
        filters = manifest.labels == VERDICT_LABELS
        points = columns.PRIORS | manifest.points if filters else {}
        remembered = {name: points.pop(name, 0.0) for name in memory.COLUMNS}
        self.priors = {name: p for name, p in points.items() if name not in manifest.columns}
        # These hold no reference to the model, so a replaced one lets go of its file at once.
        self.memory_points = held = lru_cache(maxsize=4096)(partial(memory.points, remembered))
        self._memory_terms = lru_cache(maxsize=4096)(
            lambda what, has_sender: effects.of_memory(held(what), what, has_sender)
        )
        self._effects = Effects(manifest, classifier, typical)
        self._priors = columns.functions(list(self.priors), {})
        self._sums = list(map(manifest.columns.index, sender.SUMS)) if manifest.leniency else []
        # Some columns may count only one way, and training leaves them with no weight.
        ignored = classifiers.ignored_columns(classifier).difference(self._sums)
        self._weighed = [_zero if at in ignored else one for at, one in enumerate(self._columns)]
        if not manifest.id:
            content = container.pack(replace(manifest, sources=()), self._arrays())
            self.manifest = replace(manifest, id=hashlib.sha256(content).hexdigest()[:12])

    def _computes(self, name: str) -> bool:
        return name in self.evidence if name in columns.VIEWS else bool(columns.group_of(name))

    @classmethod
    def load(cls, path: Path | str, *, for_mail: bool = True) -> Self:
        path = Path(path)
        try:
            if path.exists() and not (path.is_file() and path.stat().st_size <= MAX_FILE_BYTES):
                raise ModelError(f"cannot use the model {path}: it is not a file of at most 1 GB")
            return cls.from_buffer(path.read_bytes(), str(path), for_mail=for_mail)
        except OSError as error:
            raise ModelError(f"cannot read the model {path}: {error.strerror}") from error

    @classmethod
    def from_buffer(cls, buffer: container.Buffer, name: str, *, for_mail: bool = True) -> Self:
        """A model whose arrays are views of `buffer`. `name` is for error messages."""
        try:
            model = cls._restore(*container.unpack(buffer))
        except KeyError as error:
            raise ModelError(f"cannot use the model {name}: it lacks {error}") from error
        except (ValueError, TypeError) as error:
            raise ModelError(f"cannot use the model {name}: {error}") from error
        if for_mail and model.foreign_columns:
            raise ModelError(
                f"cannot serve the model {name}: it was trained on a table whose columns, such as "
                f"{model.foreign_columns[0]!r}, can't be computed from mail"
            )
        return model

    @classmethod
    def _restore(cls, manifest: Manifest, arrays: container.Arrays) -> Self:
        if manifest.features != columns.VERSION:
            raise ValueError(
                f"it was trained on version {manifest.features} of the columns, and this Baleen "
                f"computes version {columns.VERSION}"
            )
        if not (manifest.id.isascii() and manifest.id.isalnum()):
            raise ValueError("its id is damaged")
        if manifest.reject_score is not None and manifest.reject_score < SPAM_SCORE:
            raise ValueError("its reject score is below the spam score")
        if arrays["typical"].shape != (len(manifest.columns),):
            raise ValueError("its arrays don't match its mask")
        own = {k.removeprefix(_CLASSIFIER): v for k, v in arrays.items() if _CLASSIFIER in k}
        classifier = classifiers.restore(manifest.classifier, own, len(manifest.columns))
        evidence = {
            name: Evidence(arrays[name], Formula(*map(float, arrays[f"{name}/formula"])))
            for name in manifest.columns
            if name in columns.VIEWS and manifest.origin != "table"
        }
        return cls(manifest, classifier, evidence, arrays["typical"])

    def for_budget(self, budget: float | None) -> Self:
        """The same model under the `max_fp` of the settings, if they have one."""
        if (
            budget is None
            or budget == self.manifest.max_fp
            or self.manifest.labels != VERDICT_LABELS
        ):
            return self
        manifest = self.manifest.for_budget(budget)
        return type(self)(manifest, self.classifier, self.evidence, self.typical)

    def to_bytes(self) -> bytes:
        return container.pack(self.manifest, self._arrays())

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())

    def _arrays(self) -> container.Arrays:
        arrays: container.Arrays = {"typical": self.typical}
        arrays |= {_CLASSIFIER + name: array for name, array in self.classifier.arrays().items()}
        for name, evidence in self.evidence.items():
            arrays[name] = evidence.table
            arrays[f"{name}/formula"] = np.array(astuple(evidence.formula))
        return arrays

    def row(self, analysis: Analysis) -> list[float]:
        """The values of the mask's columns, and of no others."""
        return [column(analysis) for column in self._columns]

    def prior_points(self, analysis: Analysis) -> dict[str, float]:
        """What each of `priors` adds for this message, if anything."""
        if not analysis.facts.looked_up:
            return {}
        pairs = zip(self.priors.items(), self._priors, strict=True)
        return {name: points * value for (name, points), f in pairs if (value := f(analysis))}

    def scores(self, rows: Floats) -> Floats:
        """The classifier's part of the score, for each row."""
        spared = np.array(list(map(self._spared, rows))) if self._sums else 0.0
        return self.manifest.scaled(self.classifier.decide(rows)) - spared

    def _spared(self, row: list[float]) -> float:
        return self.manifest.leniency * sender.plainness(*(row[at] for at in self._sums))

    def score(self, message: Message, facts: Facts | None = None) -> float:
        """The message's score. Without `facts`, it takes those that the stored header shows."""
        return self.judge(Analysis(message, facts)).total

    def judge(
        self,
        analysis: Analysis,
        required: float = SPAM_SCORE,
        overruling: Terms = NO_TERMS,
        of_rules: Terms = NO_TERMS,
    ) -> Score:
        """The score with its terms. The other arguments are those of `add_up`."""
        own, enclosed = analysis.judged(self._total)
        terms = self._terms(own)
        if opened := own.with_documents():
            terms = with_documents(
                terms,
                self._terms(opened),
                lambda: self._total(own.without_note()),
                own.is_bare_note,
            )
        if enclosed:
            terms = worse_of(terms, self._terms(enclosed))
        elif own is not analysis:
            terms = {**terms, "passed-on": 0.0}
        held, has_sender = analysis.facts.memory, bool(analysis.identity.only_address)
        return self.with_memory(terms, held, has_sender, required, overruling, of_rules)

    def _total(self, analysis: Analysis) -> float:
        return sum(self._terms(analysis).values())

    def _terms(self, analysis: Analysis) -> Terms:
        row = [column(analysis) for column in self._weighed]
        terms = self._effects.terms(row, analysis.behind)
        for name, points in self.prior_points(analysis).items():
            terms[code_of(name)] = points
        if self._sums:
            terms["leniency"] = -self._spared(row)
        return terms

    def with_memory(
        self,
        terms: Terms,
        held: Recollection | None,
        has_sender: bool = True,
        required: float = SPAM_SCORE,
        overruling: Terms = NO_TERMS,
        of_rules: Terms = NO_TERMS,
    ) -> Score:
        """The score of a message for which the model gave these terms, and memory held this."""
        remembered = self._memory_terms(held, has_sender) if held else {}
        ruling, reported = (held.ruling, held.report_points) if held else ("", 0.0)
        score = add_up(terms, remembered, ruling, required, overruling, reported, of_rules)
        if not math.isfinite(score.alone):
            raise ModelError(f"the model {self.manifest.id} gave a score that is not a number")
        return score
