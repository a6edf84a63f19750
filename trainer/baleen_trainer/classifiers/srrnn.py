"""The stacked residual recurrent network (SRRNN), with hyperparameters that a swarm tunes.

Rows are word ids, as the `tokens` columns give them. Fitting needs PyTorch, and without it raises
a BaleenError that names the install command. The exported classifier needs only numpy.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone

from baleen_core.errors import BaleenError
from baleen_core.model.classifiers import Classifier
from baleen_core.model.classifiers.interface import Array, Floats
from baleen_core.model.classifiers.recurrent import word_ids
from baleen_trainer.classifiers.binary import BinaryClassifier, Labels, draw_seed
from baleen_trainer.classifiers.hyperparameters import DIMENSIONS, Hyperparameters
from baleen_trainer.optimizers import minimize, search

if TYPE_CHECKING:
    from baleen_trainer.classifiers.network import Network

# Each trial network learns from so many rows at most, and is judged on a third as many others.
TUNING_ROWS = 600
TUNING_FOLDS = 4


class SRRNN(BinaryClassifier):
    """Searches for its hyperparameters on a part of the training rows, unless they are given.

    After `fit`, `hyperparameters_` are the ones used and `history_` is the search's validation
    loss by generation.
    """

    def __init__(
        self,
        optimizer: str = "iffo",
        *,
        hyperparameters: Hyperparameters | None = None,
        population: int = 4,
        generations: int = 3,
        epochs: int = 4,
        vocabulary: int = 4096,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.optimizer = optimizer
        self.hyperparameters = hyperparameters
        self.population = population
        self.generations = generations
        self.epochs = epochs
        self.vocabulary = vocabulary
        self.n_jobs = n_jobs
        self.random_state = random_state

    def settled(self) -> Self:
        """An unfitted copy that uses the hyperparameters found, and so does not search again."""
        copy: Self = clone(self).set_params(hyperparameters=self.hyperparameters_)
        return copy

    def export(self) -> Classifier:
        return self.network_.export()

    def _learn(self, rows: Floats, positive: Labels) -> None:
        require_torch()
        ids = word_ids(rows, self.vocabulary)
        seed = draw_seed(self.random_state)
        self.history_: list[float] = []
        self.hyperparameters_ = self.hyperparameters or self._tune(ids, positive, seed)
        self.network_ = self._train(ids, positive, self.hyperparameters_, seed)

    def _decide(self, rows: Floats) -> Floats:
        return self.network_.decide(word_ids(rows, self.vocabulary))

    def _train(self, ids: Array, positive: Labels, shape: Hyperparameters, seed: int) -> "Network":
        from baleen_trainer.classifiers.network import train

        return train(
            ids, positive, shape, vocabulary=self.vocabulary, epochs=self.epochs, seed=seed
        )

    def _tune(self, ids: Array, positive: Labels, seed: int) -> Hyperparameters:
        learn, judge = _tuning_split(positive, seed)

        def loss(shape: Hyperparameters) -> float:
            decisions = self._train(ids[learn], positive[learn], shape, seed).decide(ids[judge])
            return float(np.logaddexp(0, np.where(positive[judge], -decisions, decisions)).mean())

        def losses(positions: search.Floats) -> search.Floats:
            trials = (delayed(loss)(Hyperparameters.at(position)) for position in positions)
            return np.array(Parallel(self.n_jobs)(trials))

        found = minimize(
            self.optimizer,
            losses,
            DIMENSIONS,
            population=self.population,
            generations=self.generations,
            seed=seed,
            start=np.zeros((1, DIMENSIONS)),
        )
        self.history_ = found.history
        return Hyperparameters.at(found.best)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.classifier_tags.poor_score = True  # on measurements, which it reads as word ids
        return tags


def require_torch() -> None:
    """Raise a BaleenError that says how to install PyTorch, if it is missing."""
    if find_spec("torch") is None:
        raise BaleenError(
            "training an SRRNN needs PyTorch; in Baleen's source folder, run: "
            'pip install ".[srrnn]"'
        )


def _tuning_split(positive: Labels, seed: int) -> tuple[Array, Array]:
    """Rows to learn from and rows to judge on, each with the classes in their proportions."""
    sample = np.random.default_rng(seed).permutation(len(positive))
    sample = sample[: TUNING_ROWS * TUNING_FOLDS // (TUNING_FOLDS - 1)]
    sample = sample[positive[sample].argsort(kind="stable")]
    judged = np.arange(len(sample)) % TUNING_FOLDS == 0
    return sample[~judged], sample[judged]
