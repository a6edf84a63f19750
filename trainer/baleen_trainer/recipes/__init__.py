"""Recipes: each names the column groups, the selector and the classifier of a model."""

from baleen_trainer.recipes.recipe import Recipe

__all__ = ["Recipe"]
