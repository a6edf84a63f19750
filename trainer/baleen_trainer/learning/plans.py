"""What a retraining must measure in each message, and keeping that for the next one.

A night with nothing new needs no more than this, so only a search imports scikit-learn here.
"""

from baleen_core.columns import GROUPS, PRIORS
from baleen_core.model.manifest import Manifest
from baleen_trainer.features.cache import FeatureCache
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.values import narrowed


def new_groups(manifest: Manifest) -> list[str]:
    """The groups of columns that have come since a `default` model was trained."""
    offered = [name for name in GROUPS if GROUPS[name].in_default and manifest.recipe == "default"]
    return [group for group in offered if group not in (*manifest.known_groups, *manifest.groups)]


def is_search_due(manifest: Manifest) -> bool:
    """Whether the mask was chosen on much less mail than there is now, or from fewer columns."""
    outgrown = 0 < 2 * manifest.searched_mail <= manifest.ham + manifest.spam
    return manifest.origin == "starter" or manifest.young or outgrown or bool(new_groups(manifest))


def groups_for(manifest: Manifest) -> tuple[str, ...]:
    """Return the model's groups of columns, and any that have come since it was trained."""
    return tuple(group for group in GROUPS if group in (*manifest.groups, *new_groups(manifest)))


def plan_for(manifest: Manifest, *, search: bool) -> Plan:
    """The mask's columns, and for a new search every other column of the recipe too."""
    keywords = 0
    if search:
        from baleen_trainer.recipes.catalogue import compose

        keywords = compose(manifest.recipe).keywords
    plan = Plan.of_groups(groups_for(manifest), keywords)
    others = plan.columns if search else [name for name in plan.columns if name in PRIORS]
    return Plan(tuple(others), plan.keywords).with_columns(manifest.columns)


def fill_cache(cache: FeatureCache, manifest: Manifest) -> None:
    """Keep what this run measured, as far as the retraining of this model needs it."""
    needed = plan_for(manifest, search=False)
    features = narrowed(list(cache.seen.values()), cache.plan, needed)
    cache.save(dict(zip(cache.seen, features, strict=True)), needed)
