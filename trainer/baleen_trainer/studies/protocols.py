"""How rows are split into those that are learned and those that are scored.

The papers choose columns on all rows and then split, duplicates and all. The clean protocol chooses
columns inside each fold, and keeps the copies of a row in one fold.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

from baleen_trainer.studies.datasets import Data, Indices

Split = tuple[Indices, Indices]


@dataclass(frozen=True)
class Folds:
    count: int
    clean: bool = False

    def __str__(self) -> str:
        return f"{self.count}-fold"

    def splits(self, data: Data, seed: int) -> list[Split]:
        copies = data.copies if self.clean else np.arange(len(data.labels))
        _, first, group = np.unique(copies, return_index=True, return_inverse=True)
        dealer = StratifiedKFold(self.count, shuffle=True, random_state=seed)
        tested = (np.isin(group, held) for _, held in dealer.split(first, data.labels[first]))
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]


@dataclass(frozen=True)
class Holdout:
    train_percent: int
    clean = False

    def __str__(self) -> str:
        return f"{self.train_percent}/{100 - self.train_percent} split"

    def splits(self, data: Data, seed: int) -> list[Split]:
        train, test = train_test_split(
            np.arange(len(data.labels)),
            train_size=self.train_percent / 100,
            stratify=data.labels,
            random_state=seed,
        )
        return [(np.sort(train), np.sort(test))]


@dataclass(frozen=True)
class TrainingRows:
    """No test at all: it shows what a claim would be if it were measured on the rows learned."""

    clean = False

    def __str__(self) -> str:
        return "scored on its own training rows"

    def splits(self, data: Data, seed: int) -> list[Split]:
        every = np.arange(len(data.labels))
        return [(every, every)]


Protocol = Folds | Holdout | TrainingRows
