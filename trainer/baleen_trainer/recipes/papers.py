"""The five papers' methods as recipes. docs/recipes.md gives the reasons for these settings."""

from functools import partial

from baleen_trainer.classifiers import CLASSIFIERS
from baleen_trainer.recipes.recipe import Recipe
from baleen_trainer.selectors.frequency import DocumentFrequencySelector
from baleen_trainer.selectors.swarm import SwarmSelector


def _no_selector(seed: int) -> None:
    return None


def _whales(seed: int) -> SwarmSelector:
    return SwarmSelector("woa", random_state=seed)


def _binary_evolution(seed: int) -> SwarmSelector:
    return SwarmSelector(
        "bde",
        fitness="correlation",
        runs=20,
        keep=0.8,
        population=50,
        generations=200,
        n_jobs=-1,
        random_state=seed,
    )


def _document_frequency(seed: int) -> DocumentFrequencySelector:
    return DocumentFrequencySelector(min_documents=15, keep=300, rank="contrast")


def _voting_swarm(optimizer: str, seed: int) -> SwarmSelector:
    return SwarmSelector(optimizer, runs=50, generations=50, n_jobs=-1, random_state=seed)


PAPER_RECIPES: list[Recipe] = [
    Recipe("woa-rotation-forest", ("spambase",), _whales, CLASSIFIERS["rotation-forest"]),
    Recipe("bde-svm", ("spambase",), _binary_evolution, CLASSIFIERS["svm"]),
    Recipe("goa-mlp", ("spambase",), _no_selector, CLASSIFIERS["mlp"]),
    Recipe(
        "keyword-forest",
        ("keywords",),
        _document_frequency,
        CLASSIFIERS["random-forest"],
        keywords=3000,
    ),
    *(
        Recipe(
            f"{optimizer}-forest",
            ("keywords",),
            partial(_voting_swarm, optimizer),
            CLASSIFIERS["random-forest"],
        )
        for optimizer in ("abc", "aco", "pso")
    ),
    Recipe("iffo-srrnn", ("tokens",), _no_selector, CLASSIFIERS["srrnn"]),
]
