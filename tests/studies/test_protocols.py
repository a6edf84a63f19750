"""The measures, the t-tests, and what each protocol lets a selector see."""

import numpy as np
import pytest
from joblib import parallel_config
from scipy import stats
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from baleen_trainer.selectors.frequency import DocumentFrequencySelector
from baleen_trainer.studies.datasets import Data
from baleen_trainer.studies.figures import measure, t_test
from baleen_trainer.studies.protocols import Folds, Holdout
from baleen_trainer.studies.results import summarise
from baleen_trainer.studies.trials import (
    ALL_COLUMNS,
    FULL,
    Arm,
    Trial,
    majority,
    run_trial,
    with_chance,
)

RNG = np.random.default_rng(0)
LABELS = np.arange(200) % 5 < 2
NOISE = (RNG.random((200, 2000)) < 0.3).astype(float)


def data_of(rows, copies=None, choose=None):
    copies = np.arange(len(rows)) if copies is None else copies
    return Data("made up", LABELS, copies, choose or (lambda seen: rows))


def run(data, protocol, keep=20, **options):
    def selector(seed):
        return DocumentFrequencySelector(1, keep=keep, rank="contrast")

    arm = Arm("mask", lambda seed: LogisticRegression(), selector)
    arms = [*with_chance(arm), Arm(ALL_COLUMNS, arm.classifier), majority()]
    trial = Trial(None, protocol, arms, seeds=2, **options)
    with parallel_config(backend="sequential"):
        return summarise(trial, data, FULL, list(run_trial(trial, data, FULL)))


def accuracies(result):
    return {arm.name: arm.measures["accuracy"].mean for arm in result.arms}


def test_the_measures_agree_with_scikit_learn():
    scores = np.random.default_rng(1).normal(LABELS - 0.4, 1)
    called = scores > 0
    recall, specificity = (metrics.recall_score(LABELS, called, pos_label=c) for c in (1, 0))
    assert measure(LABELS, scores) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(LABELS, called),
            "FP rate": 1 - specificity,
            "FN rate": 1 - recall,
            "precision": metrics.precision_score(LABELS, called),
            "recall": recall,
            "F": metrics.f1_score(LABELS, called),
            "NPV": metrics.precision_score(LABELS, called, pos_label=0),
            "G-mean": (recall * specificity) ** 0.5,
            "kappa": metrics.cohen_kappa_score(LABELS, called),
            "MCC": metrics.matthews_corrcoef(LABELS, called),
            "RMSE": metrics.brier_score_loss(LABELS, expit(scores)) ** 0.5,
            "AUC": metrics.roc_auc_score(LABELS, scores),
        }
    )


def test_the_t_test_agrees_with_scipy_and_its_correction_is_more_cautious():
    ours, theirs = np.array([0.95, 0.96, 0.94, 0.97]), np.array([0.94, 0.94, 0.94, 0.95])
    test, expected = t_test("a", "b", ours - theirs, 1 / 3), stats.ttest_rel(ours, theirs)
    assert (test.t, test.p) == pytest.approx((expected.statistic, expected.pvalue))
    assert test.p < test.corrected_p < 1
    assert t_test("a", "b", ours - ours, 1 / 3).p is None


def test_only_the_papers_protocol_finds_a_signal_in_noise():
    assert accuracies(run(data_of(NOISE), Folds(5)))["mask"] > 0.72
    assert accuracies(run(data_of(NOISE), Folds(5, clean=True)))["mask"] < 0.62


def test_the_clean_protocol_keeps_copies_together_and_tests_each_row_once():
    data = data_of(NOISE, copies=np.arange(200) % 100)
    splits = Folds(5, clean=True).splits(data, 1)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(200))
    assert all(set(data.copies[train]).isdisjoint(data.copies[test]) for train, test in splits)
    train, test = Folds(5).splits(data, 1)[0]
    assert not set(data.copies[train]).isdisjoint(data.copies[test])


def test_the_clean_protocol_chooses_keywords_from_training_rows_only():
    shown = []
    data = data_of(NOISE, choose=lambda seen: shown.append(seen.tolist()) or NOISE[:, :30])
    protocol = Folds(2, clean=True)
    run(data, protocol)
    assert shown == [train.tolist() for seed in (1, 2) for train, _ in protocol.splits(data, seed)]


def test_a_mask_is_set_beside_its_baselines():
    result = run(data_of(np.c_[NOISE[:, :50], LABELS]), Holdout(70), keep=2)
    found = accuracies(result)
    assert (found["mask"], found[ALL_COLUMNS], found["majority class"]) == (1, 1, 0.6)
    assert found["random mask"] < 0.7
    assert [arm.columns for arm in result.arms[:3]] == [2, 2, 51]
    assert [test.versus for test in result.tests] == [ALL_COLUMNS, "random mask"]


def test_predictions_can_be_averaged_over_seeds():
    result = run(data_of(np.c_[NOISE[:, :5], LABELS]), Folds(4), keep=1, average_seeds=True)
    assert accuracies(result)["mask, seeds averaged"] == 1
