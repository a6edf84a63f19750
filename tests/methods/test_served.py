"""Served classifiers give their estimators' scores, and refuse arrays that don't fit."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from baleen_core.model.classifiers import restore
from baleen_core.model.classifiers.bounded import BoundedLinear
from baleen_core.model.classifiers.forest import MAX_DEPTH
from baleen_trainer.classifiers import CLASSIFIERS, decisions, export
from baleen_trainer.classifiers.hyperparameters import Hyperparameters

COLUMNS = 7
QUICKER = {
    "random-forest": {"n_estimators": 20},
    "rotation-forest": {"n_estimators": 8},
    "mlp": {"generations": 30},
    "srrnn": {"hyperparameters": Hyperparameters(layers=3, units=5, embedding=6), "epochs": 1},
}
every_estimator = pytest.mark.parametrize("name", CLASSIFIERS)


def counts(seed, n_rows):
    """Like word counts: many zeros, a long tail, a constant column and an empty row."""
    rng = np.random.default_rng(seed)
    rows = np.round(rng.lognormal(1, 2, (n_rows, COLUMNS))) * (rng.random((n_rows, COLUMNS)) < 0.6)
    rows[:, 3] = rows[0] = 0
    return rows, rows[:, 0] + rng.normal(size=n_rows) > rows[:, 1]


@cache
def fitted(name):
    if name == "srrnn":
        pytest.importorskip("torch")
    return CLASSIFIERS[name](0).set_params(**QUICKER.get(name, {})).fit(*counts(0, 150))


def stored(array):
    """As a model file gives it back: a read-only view of bytes."""
    return np.frombuffer(array.tobytes(), dtype=array.dtype).reshape(array.shape)


@every_estimator
def test_served_scores_equal_the_estimators(name):
    exported = export(fitted(name))
    served = restore(exported.kind, {k: stored(a) for k, a in exported.arrays().items()}, COLUMNS)
    rows = np.vstack([counts(0, 150)[0], counts(1, 400)[0]])
    rows[-5:, 3] = 12
    expected = decisions(fitted(name), rows)
    assert np.ptp(expected) > 0.1
    assert served.decide(rows) == pytest.approx(expected, abs=1e-9)
    assert [served.decide(row[None])[0] for row in rows[:30]] == pytest.approx(expected[:30])
    assert served.decide(rows[:0]).shape == (0,)


@every_estimator
@pytest.mark.filterwarnings("error")
def test_extreme_columns_still_get_a_finite_score(name):
    rows = np.full((3, COLUMNS), [[1e40], [-1e40], [1e-300]])
    assert np.isfinite(export(fitted(name)).decide(rows)).all()


@pytest.mark.parametrize("name", ["logistic", "svm", "rotation-forest", "mlp"])
def test_a_column_that_never_varied_in_training_moves_no_score(name):
    served, rows = export(fitted(name)), counts(1, 20)[0]
    before = served.decide(rows)
    rows[:, 3] = 1000
    assert served.decide(rows).tolist() == before.tolist()


def test_a_message_with_no_words_is_no_evidence_to_the_srrnn():
    assert export(fitted("srrnn")).decide(np.zeros((1, COLUMNS))).tolist() == [0]


def test_a_bounded_column_counts_no_further_than_its_bounds():
    bounded = BoundedLinear([0, -1], [2, 1], [1, 10], 0.5)
    served = restore(bounded.kind, bounded.arrays(), 2)
    assert served.decide(np.array([[1, 0.5], [99, -99]])).tolist() == [6.5, -7.5]


@pytest.mark.parametrize("estimator", [GaussianNB(), SVC(kernel="sigmoid")])
def test_an_estimator_with_no_served_form_is_named(estimator):
    with pytest.raises(TypeError, match="has no served form"):
        export(estimator.fit(*counts(0, 40)))


def test_an_unknown_kind_is_named():
    with pytest.raises(ValueError, match="'scaled-scaled-linear'"):
        restore("scaled-scaled-linear", {}, 1)


@pytest.mark.parametrize("name", ["logistic", "svm", "random-forest", "rotation-forest", "mlp"])
def test_arrays_for_more_columns_are_refused(name):
    served = export(fitted(name))
    with pytest.raises(ValueError, match="array"):
        restore(served.kind, served.arrays(), 1)


def forest_of(children):
    nodes = len(children)
    return {
        "roots": np.zeros(1, dtype=np.int32),
        "column": np.zeros(nodes, dtype=np.int32),
        "threshold": np.zeros(nodes),
        "children": np.array(children, dtype=np.int32),
        "vote": np.zeros(nodes),
    }


def test_a_tree_that_loops_or_is_too_deep_is_refused():
    with pytest.raises(ValueError, match="do not form trees"):
        restore("forest", forest_of([[1, 1], [0, 0]]), 1)
    chain = [[node, node + 1] for node in range(MAX_DEPTH + 1)] + [[MAX_DEPTH + 1] * 2]
    with pytest.raises(ValueError, match="levels deep"):
        restore("forest", forest_of(chain), 1)


def with_value(value):
    def damage(array, place):
        array = array.copy()
        whole = array.dtype.kind == "i"
        array.flat[place % array.size] = np.nan_to_num(value).clip(-1e9, 1e9) if whole else value
        return array

    return damage


DAMAGES = [
    lambda array, place: None,
    lambda array, place: array[: place % len(array)],
    lambda array, place: array[..., :-1],
    lambda array, place: array[None],
    lambda array, place: array.T,
    lambda array, place: array.astype((np.int32, np.float32, np.uint8)[place % 3]),
    *map(with_value, (np.nan, np.inf, 1e29, -1e29, -1.0, 0.0, 3.0)),
]


@every_estimator
@pytest.mark.filterwarnings("error")
def test_damaged_arrays_are_refused_or_still_score(name):
    served = export(fitted(name))
    rows = counts(1, 5)[0]

    @settings(max_examples=100, deadline=None)
    @given(st.sampled_from(sorted(served.arrays())), st.sampled_from(DAMAGES), st.integers(0, 999))
    def check(array_name, damage, place):
        arrays = served.arrays()
        if (damaged := damage(arrays.pop(array_name), place)) is not None:
            arrays[array_name] = damaged
        try:
            restored = restore(served.kind, arrays, COLUMNS)
        except ValueError:
            return
        scores = restored.decide(rows)
        assert scores.shape == (5,)
        assert np.isfinite(scores).all()

    check()
