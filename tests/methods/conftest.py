"""The real recipes with short searches, and a little mail to train them on."""

from dataclasses import replace

import pytest

from baleen_trainer.recipes.catalogue import RECIPES
from baleen_trainer.recipes.papers import PAPER_RECIPES
from tests import samples

MOST = {"runs": 3, "generations": 60, "n_estimators": 20, "n_jobs": 1}
MOST_FOR_SRRNN = {"generations": 1, "epochs": 1, "n_jobs": 1}


def shortened(make, most):
    def make_shortened(seed):
        if (estimator := make(seed)) is None:
            return None
        own = estimator.get_params()
        return estimator.set_params(**{k: min(abs(own[k] or 1), most[k]) for k in most if k in own})

    return make_shortened


@pytest.fixture(scope="module")
def short_searches():
    with pytest.MonkeyPatch.context() as patch:
        for recipe in PAPER_RECIPES:
            most = MOST_FOR_SRRNN if recipe.name == "iffo-srrnn" else MOST
            parts = {
                part: shortened(getattr(recipe, part), most) for part in ("selector", "classifier")
            }
            patch.setitem(RECIPES, recipe.name, replace(recipe, **parts))
        yield


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    return samples.write_sources(tmp_path_factory.mktemp("mail"), 100, 80)
