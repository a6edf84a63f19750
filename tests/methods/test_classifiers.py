"""Our classifiers learn what their methods should be able to learn."""

import sys

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from baleen_core.errors import BaleenError
from baleen_trainer.classifiers import CLASSIFIERS
from baleen_trainer.classifiers.hyperparameters import Hyperparameters
from baleen_trainer.classifiers.mlp import Genome, SquaredError, StructureOrWeights, SwarmMLP
from baleen_trainer.classifiers.rotation_forest import RotationForest
from baleen_trainer.classifiers.srrnn import SRRNN
from baleen_trainer.optimizers import GOA_RIVALS


def held_out(estimator, rows, labels):
    half = len(rows) // 2
    return estimator.fit(rows[:half], labels[:half]).score(rows[half:], labels[half:])


def test_rotation_finds_a_slanted_boundary_that_a_random_forest_misses():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 1)) + 0.05 * rng.normal(size=(400, 2))
    labels = rows[:, 0] > rows[:, 1]
    rotated = held_out(RotationForest(10, logarithm=False, random_state=0), rows, labels)
    assert rotated > 0.93
    assert rotated > held_out(RandomForestClassifier(10, random_state=0), rows, labels) + 0.1


def test_a_rotation_forest_is_the_same_on_more_cores():
    rows = np.random.default_rng(0).normal(size=(100, 7))
    one, two = (
        RotationForest(6, n_jobs=n, random_state=0).fit(rows, rows[:, 0] > rows[:, 1])
        for n in (1, 2)
    )
    assert one.decision_function(rows).tolist() == two.decision_function(rows).tolist()


def test_grasshoppers_train_a_network_for_a_boundary_that_no_line_gives():
    rows = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    network = SwarmMLP(generations=600, logarithm=False, random_state=0)
    assert held_out(network, rows, np.abs(rows[:, 0]) < 0.5) > 0.9
    assert len(network.history_) == 600
    assert 1 <= len(network.hidden_layer_sizes_) <= 2


@pytest.mark.parametrize("optimizer", GOA_RIVALS)
def test_each_rival_can_train_the_network(optimizer):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    network = SwarmMLP(optimizer, population=12, generations=150, random_state=0)
    assert held_out(network, rows, rows[:, 0] > rows[:, 1]) > 0.8


def test_the_error_that_is_searched_is_that_of_the_network_that_is_served():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(50, 4)), rng.random(50) < 0.5
    genome = Genome(rows, max_layers=3, max_units=5)
    positions = rng.uniform(-1, 1, (30, genome.size))
    networks = [genome.network(position) for position in positions]
    errors = [np.mean((1 / (1 + np.exp(-n.decide(rows))) - labels) ** 2) for n in networks]
    assert SquaredError(genome, rows, labels, 0)(positions) == pytest.approx(errors, abs=1e-5)
    assert {len(network.layers) - 1 for network in networks} == {1, 2, 3}


def test_a_move_changes_the_structure_or_the_weights_with_equal_chance():
    rng = np.random.default_rng(0)
    genome = Genome(np.ones((2, 3)), max_layers=2, max_units=4)
    rule = StructureOrWeights(lambda positions: np.ones(len(positions)), genome, rng)
    parent, moves = rng.uniform(-1, 1, (1, genome.size)), rng.uniform(-1, 1, (1000, genome.size))
    rule(parent)
    rule(moves)
    structure, weights = (moves != parent)[:, :2].any(axis=1), (moves != parent)[:, 2:].any(axis=1)
    assert (structure != weights).all()
    assert structure.mean() == pytest.approx(0.5, abs=0.06)


def ordered_words(n_rows):
    """Every row holds words 1 and 2, and only their order gives the label."""
    rng = np.random.default_rng(0)
    rows = np.array([np.append(rng.permutation([1, 2, 3, 4]), [0, 0]) for _ in range(n_rows)])
    return rows, (rows == 1).argmax(axis=1) < (rows == 2).argmax(axis=1)


def test_the_srrnn_reads_word_order():
    pytest.importorskip("torch")
    network = SRRNN(hyperparameters=Hyperparameters(), vocabulary=8, random_state=0)
    assert held_out(network, *ordered_words(200)) > 0.95


def test_upper_layers_read_the_layer_below_joined_to_the_words():
    pytest.importorskip("torch")
    shape = Hyperparameters(layers=3, units=4, embedding=5)
    network = SRRNN(hyperparameters=shape, epochs=1, vocabulary=8).fit(*ordered_words(20))
    assert [layer.inputs.shape[1] for layer in network.export().layers] == [5, 13, 13]


def test_a_settled_srrnn_gives_the_same_network_without_searching():
    pytest.importorskip("torch")
    rows, labels = ordered_words(60)
    tuned = SRRNN(generations=2, epochs=1, vocabulary=8, random_state=0).fit(rows, labels)
    settled = tuned.settled().fit(rows, labels)
    assert (len(tuned.history_), len(settled.history_)) == (2, 0)
    assert settled.decision_function(rows).tolist() == tuned.decision_function(rows).tolist()


def test_without_pytorch_the_error_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for attempt in (lambda: CLASSIFIERS["srrnn"](0), lambda: SRRNN().fit(*ordered_words(20))):
        with pytest.raises(BaleenError, match=r'pip install "\.\[srrnn\]"'):
            attempt()
