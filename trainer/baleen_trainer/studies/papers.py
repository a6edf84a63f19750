"""What each paper did, as trials.

A trial under a paper's protocol has that paper's settings, as far as it states them. The clean
trials have the recipe's settings, which are what `baleen train` uses.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from baleen_trainer.classifiers.hyperparameters import Hyperparameters
from baleen_trainer.classifiers.rotation_forest import RotationForest
from baleen_trainer.optimizers import GOA_RIVALS
from baleen_trainer.recipes.papers import PAPER_RECIPES
from baleen_trainer.selectors.frequency import DocumentFrequencySelector
from baleen_trainer.studies import datasets
from baleen_trainer.studies.protocols import Folds, Holdout, TrainingRows
from baleen_trainer.studies.trials import (
    ALL_COLUMNS,
    MAJORITY,
    Arm,
    Maker,
    Trial,
    majority,
    with_chance,
)

RECIPES = {recipe.name: recipe for recipe in PAPER_RECIPES}
CLEAN = Folds(10, clean=True)
CHEAP_CLEAN = Folds(5, clean=True)  # where a fold takes many seconds
BDE_SIZES = (3, 5, 10, 15, 20, 25, 30, 35)
SWARMS = ("abc-forest", "aco-forest", "pso-forest")


@dataclass(frozen=True)
class Study:
    """One paper: the recipes that implement it, and its trials."""

    title: str
    recipes: tuple[str, ...]
    trials: Callable[[], list[Trial]]


def _changed(maker: Maker, **settings: Any) -> Maker:
    return lambda seed: maker(seed).set_params(**settings)


def _beside_baselines(arm: Arm, *others: Arm) -> list[Arm]:
    return [*with_chance(arm), Arm(ALL_COLUMNS, arm.classifier), majority(), *others]


def _as_served(name: str, label: str = "mask") -> Arm:
    recipe = RECIPES[name]
    return Arm(label, recipe.classifier, recipe.selector if recipe.selector(0) else None)


def _weka_forest(seed: int) -> RotationForest:
    return RotationForest(10, max_features=None, logarithm=False, random_state=seed)


def _whales() -> list[Trial]:
    name = "woa-rotation-forest"
    papers = _beside_baselines(Arm("mask", _weka_forest, RECIPES[name].selector))
    both = [*papers, _as_served(name, "the recipe")]
    clean = _beside_baselines(_as_served(name))
    spambase, enron = datasets.spambase, datasets.enron_table
    return [
        Trial(spambase, Folds(10), both, 2, "94.2% before selection, 99.89% with 55 columns"),
        Trial(spambase, Folds(20), papers, 2, "99.89%, FP rate 0.19%", average_seeds=True),
        Trial(spambase, Holdout(66), papers, 5),
        Trial(spambase, TrainingRows(), papers, 2),
        Trial(spambase, CLEAN, clean, 2),
        Trial(enron, Folds(10), papers, 1, "96.9% before selection, 99.4% with 426 columns"),
        Trial(enron, Folds(20), papers, 1),
        Trial(enron, Holdout(66), papers, 2),
        Trial(enron, CHEAP_CLEAN, clean, 1),
    ]


def _plain_svm(seed: int) -> Any:
    return make_pipeline(StandardScaler(), SVC(random_state=seed))


def _evolution() -> list[Trial]:
    search = _changed(RECIPES["bde-svm"].selector, runs=20, population=50, generations=1000)
    papers = _beside_baselines(
        Arm("mask", _plain_svm, search),
        _as_served("bde-svm", "the recipe"),
        *(Arm(f"top {k}", _plain_svm, search, top=k, versus=(ALL_COLUMNS,)) for k in BDE_SIZES),
    )
    clean = _beside_baselines(_as_served("bde-svm"))
    claim = "93.55% with all columns, 93.99% with the mask, FP rate 4.2%"
    return [
        Trial(datasets.spambase, Holdout(70), papers, 5, claim),
        Trial(datasets.spambase, CLEAN, clean, 2),
        Trial(datasets.spamassassin, Holdout(70), papers, 2),
        Trial(datasets.spamassassin, CHEAP_CLEAN, clean, 1),
    ]


def _grasshoppers() -> list[Trial]:
    """Make the GOA paper's trials. It gives no split or search length, so all get the same."""
    network = _changed(RECIPES["goa-mlp"].classifier, logarithm=False)
    papers = [
        Arm("goa", network, versus=tuple(GOA_RIVALS)),
        *(Arm(rival, _changed(network, optimizer=rival)) for rival in GOA_RIVALS),
        majority(),
        _as_served("goa-mlp", "the recipe"),
    ]
    clean = [Arm("goa", RECIPES["goa-mlp"].classifier, versus=(MAJORITY,)), majority()]
    claim = "94.1%, detection 94.0%, false alarms 5.7%; the rivals 65.8% to 90.1%"
    return [
        Trial(datasets.spambase, Holdout(70), papers, 5, claim),
        Trial(datasets.spambase, CLEAN, clean, 3),
        Trial(datasets.uk_2011, Holdout(70), papers, 5, "92.7%"),
        Trial(datasets.uk_2011, CLEAN, clean, 3),
    ]


def _plain_forest(seed: int) -> Any:
    return RandomForestClassifier(random_state=seed)


def _keywords() -> list[Trial]:
    def cut(name: str, documents: int, keep: int | None = None) -> Arm:
        return Arm(name, _plain_forest, lambda _: DocumentFrequencySelector(documents, keep=keep))

    papers = _beside_baselines(
        cut("53 most frequent", 1, keep=53),
        *with_chance(cut("18 most frequent", 1, keep=18), "18 at random"),
        cut("in 15 documents", 15),
        cut("in 20 documents", 20),
        _as_served("keyword-forest", "the recipe"),
    )
    served = _as_served("keyword-forest")
    clean = _beside_baselines(
        served, *with_chance(replace(served, name="top 53", top=53), "53 at random")
    )
    return [
        Trial(datasets.emails, Holdout(90), papers, 3, "F 92.5% with 53 keywords"),
        Trial(datasets.emails, CHEAP_CLEAN, clean, 1),
    ]


def _swarms() -> list[Trial]:
    arms = []
    for name in SWARMS:
        optimizer = name.removesuffix("-forest")
        arms += with_chance(_as_served(name, optimizer), f"random, as {optimizer}")
    arms += [Arm(ALL_COLUMNS, RECIPES[SWARMS[0]].classifier), majority()]
    claim = "47, 54 and 63 columns by ABC, ACO and PSO; F 86.9% with PSO"
    return [
        Trial(datasets.enron6, Holdout(90), arms, 3, claim),
        Trial(datasets.enron6, CHEAP_CLEAN, arms, 1),
    ]


def _fruit_flies() -> list[Trial]:
    tuned = RECIPES["iffo-srrnn"].classifier
    arms = [
        Arm("tuned by iffo", tuned, versus=("untuned", MAJORITY)),
        Arm("untuned", _changed(tuned, hyperparameters=Hyperparameters())),
        majority(),
    ]
    data = datasets.spam_and_phishing
    return [
        Trial(data, Holdout(80), arms, 1, "98.86%"),
        Trial(data, Holdout(70), arms, 1, "96.58%"),
        Trial(data, CHEAP_CLEAN, arms, 1),
    ]


STUDIES = {
    "woa-rotation-forest": Study(
        "Whale optimization and a rotation forest", ("woa-rotation-forest",), _whales
    ),
    "bde-svm": Study("Binary differential evolution and an SVM", ("bde-svm",), _evolution),
    "goa-mlp": Study("A perceptron trained by grasshoppers", ("goa-mlp",), _grasshoppers),
    "keyword-forest": Study("Keywords and a random forest", ("keyword-forest",), _keywords),
    "swarm-forests": Study("Bees, ants, particles and a random forest", SWARMS, _swarms),
    "iffo-srrnn": Study("A recurrent network tuned by fruit flies", ("iffo-srrnn",), _fruit_flies),
}
