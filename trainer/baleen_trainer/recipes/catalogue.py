"""Recipes by name, and recipes put together from parts."""

from dataclasses import replace

from baleen_core.columns import GROUPS
from baleen_core.errors import BaleenError
from baleen_trainer.classifiers import CLASSIFIERS
from baleen_trainer.classifiers.stacking import Stacker
from baleen_trainer.recipes.papers import PAPER_RECIPES
from baleen_trainer.recipes.recipe import Recipe
from baleen_trainer.selectors.budget import BudgetSelector
from baleen_trainer.selectors.swarm import SwarmSelector

NO_SEARCH = "none"

DEFAULT = Recipe(
    name="default",
    groups=tuple(name for name, group in GROUPS.items() if group.in_default),
    selector=lambda seed: BudgetSelector(random_state=seed),
    classifier=lambda seed: Stacker(),
)
RECIPES = {recipe.name: recipe for recipe in (DEFAULT, *PAPER_RECIPES)}


def compose(
    name: str,
    groups: tuple[str, ...] = (),
    optimizer: str | None = None,
    classifier: str | None = None,
) -> Recipe:
    """The named recipe, with whichever of its parts are given replaced."""
    if name not in RECIPES:
        raise BaleenError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    recipe = replace(RECIPES[name], groups=groups or RECIPES[name].groups)
    if classifier:
        recipe = replace(recipe, classifier=CLASSIFIERS[classifier])
    if (classifier == "srrnn" if classifier else name == "iffo-srrnn") and (
        recipe.groups != ("tokens",) or optimizer or recipe.selector(0)
    ):
        raise BaleenError("SRRNN reads a whole sequence of tokens: use --recipe iffo-srrnn alone")
    if optimizer == NO_SEARCH:
        return replace(recipe, selector=lambda seed: None)
    if optimizer and name == DEFAULT.name:
        return replace(recipe, selector=lambda seed: BudgetSelector(optimizer, random_state=seed))
    if optimizer:
        return replace(recipe, selector=lambda seed: SwarmSelector(optimizer, random_state=seed))
    return recipe
