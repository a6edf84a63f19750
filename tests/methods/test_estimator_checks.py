"""Our selectors and classifiers pass scikit-learn's own checks."""

from importlib.util import find_spec

import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

from baleen_trainer.classifiers.hyperparameters import Hyperparameters
from baleen_trainer.classifiers.mlp import SwarmMLP
from baleen_trainer.classifiers.rotation_forest import RotationForest
from baleen_trainer.classifiers.scaling import LogScaler
from baleen_trainer.classifiers.srrnn import SRRNN
from baleen_trainer.classifiers.stacking import Stacker
from baleen_trainer.selectors.budget import BudgetSelector
from baleen_trainer.selectors.frequency import DocumentFrequencySelector
from baleen_trainer.selectors.swarm import SwarmSelector

ESTIMATORS = {
    "swarm": SwarmSelector(population=6, generations=4),
    "voting": SwarmSelector("bde", fitness="correlation", runs=3, population=6, generations=4),
    "wrapper": SwarmSelector(fitness=GaussianNB(), population=4, generations=1),
    "documents": DocumentFrequencySelector(),
    "contrast": DocumentFrequencySelector(keep=2, rank="contrast"),
    "budget": BudgetSelector(),
    "stacker": Stacker(),
    "scaler": LogScaler(),
    "rotation-forest": RotationForest(5),
    "mlp": SwarmMLP(population=12, generations=40),
    "srrnn": SRRNN(hyperparameters=Hyperparameters(units=4, embedding=4), epochs=1, vocabulary=64),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_passes_the_checks(name):
    if name == "srrnn" and find_spec("torch") is None:
        pytest.skip("PyTorch is not installed")
    results = check_estimator(ESTIMATORS[name], on_fail=None)
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
