"""Sum up a trial's outcomes. These structures are also the JSON that `reproduce` writes."""

from typing import Any

import msgspec
import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import roc_curve

from baleen_trainer.studies.datasets import Data, Floats, Labels
from baleen_trainer.studies.figures import MEASURES, Spread, TTest, measure, spread, t_test
from baleen_trainer.studies.trials import Arm, Effort, Outcome, Trial

FORMAT = 1
ROC_RATES = np.geomspace(0.001, 1, 91)
MAX_HISTORY_POINTS = 200
_STATED = (
    *("optimizer", "fitness", "runs", "population", "generations", "min_documents", "keep", "rank"),
    *("n_estimators", "max_features", "C", "max_layers", "max_units", "epochs", "logarithm"),
    "hyperparameters",
)


class ArmResult(msgspec.Struct, frozen=True):
    name: str
    settings: str
    columns: float
    measures: dict[str, Spread]
    search_seconds: float  # CPU, for one search
    fit_seconds: float  # CPU, to fit and score one split
    roc: list[float]  # the recall at each of ROC_RATES
    history: list[tuple[int, float]]  # the mean best fitness at some generations


class TrialResult(msgspec.Struct, frozen=True):
    data: str
    rows: int
    positives: int
    positive: str
    protocol: str
    clean: bool
    seeds: int
    splits: int
    claim: str
    arms: list[ArmResult]
    tests: list[TTest]


class StreamResult(msgspec.Struct, frozen=True):
    recipe: str
    columns: int
    ranking_error: float
    missed_at_one_percent: float
    seconds_per_message: float


class StudyResult(msgspec.Struct, frozen=True):
    name: str
    title: str
    setting: str
    trials: list[TrialResult]
    stream: list[StreamResult]
    not_run: list[str]
    seconds: float
    format: int = FORMAT


def summarise(trial: Trial, data: Data, effort: Effort, outcomes: list[Outcome]) -> TrialResult:
    """Turn a trial's outcomes into measures for each arm, and t-tests between the arms."""
    by_arm = {arm.name: [each for each in outcomes if each.arm == arm.name] for arm in trial.arms}
    arms = [_arm_result(arm, by_arm[arm.name], data.labels, effort) for arm in trial.arms]
    first = by_arm[trial.arms[0].name]
    if trial.average_seeds and effort.folds is None:
        arms.insert(1, _averaged(arms[0], first, data.labels))
    share = float(np.mean([len(each.tested) / each.learned for each in first]))
    accuracy = {
        name: np.array([np.mean((each.scores > 0) == data.labels[each.tested]) for each in own])
        for name, own in by_arm.items()
    }
    return TrialResult(
        data=data.name,
        rows=len(data.labels),
        positives=int(data.labels.sum()),
        positive=data.positive,
        protocol=str(trial.protocol),
        clean=trial.protocol.clean,
        seeds=len({each.seed for each in first}),
        splits=len(first),
        claim=trial.claim,
        arms=arms,
        tests=[
            t_test(arm.name, other, accuracy[arm.name] - accuracy[other], share)
            for arm in trial.arms
            for other in arm.versus
        ],
    )


def _arm_result(arm: Arm, outcomes: list[Outcome], labels: Labels, effort: Effort) -> ArmResult:
    seeds = sorted({each.seed for each in outcomes})
    pooled = [_pool([each for each in outcomes if each.seed == seed], labels) for seed in seeds]
    measured = [measure(*pair) for pair in pooled]
    makers = [arm.classifier] if arm.by_chance else [arm.selector, arm.classifier]
    return ArmResult(
        name=arm.name,
        settings="; ".join(_settings(effort.make(maker, 1)) for maker in makers if maker),
        columns=float(np.mean([each.columns for each in outcomes])),
        measures={name: spread([each[name] for each in measured]) for name in MEASURES},
        search_seconds=float(np.mean([each.search_seconds for each in outcomes])),
        fit_seconds=float(np.mean([each.fit_seconds for each in outcomes])),
        roc=np.mean([_roc(*pair) for pair in pooled], axis=0).round(4).tolist(),
        history=_mean_history([each.history for each in outcomes]),
    )


def _averaged(result: ArmResult, outcomes: list[Outcome], labels: Labels) -> ArmResult:
    """Each row's probability, averaged over the seeds. Every seed must have tested every row."""
    total = np.zeros(len(labels))
    for each in outcomes:
        total[each.tested] += expit(each.scores)
    scores = logit(total / len({each.seed for each in outcomes}))
    return msgspec.structs.replace(
        result,
        name=f"{result.name}, seeds averaged",
        measures={name: spread([value]) for name, value in measure(labels, scores).items()},
        roc=_roc(labels, scores).round(4).tolist(),
        history=[],
    )


def _pool(outcomes: list[Outcome], labels: Labels) -> tuple[Labels, Floats]:
    tested = np.concatenate([each.tested for each in outcomes])
    return labels[tested], np.concatenate([each.scores for each in outcomes])


def _roc(labels: Labels, scores: Floats) -> Floats:
    flagged, caught, _ = roc_curve(labels, scores.clip(-1e300, 1e300))
    return np.asarray(np.interp(ROC_RATES, flagged, caught))


def _mean_history(histories: list[list[float]]) -> list[tuple[int, float]]:
    length = min(map(len, histories))
    if not length:
        return []
    mean = np.mean([history[:length] for history in histories], axis=0)
    generations = np.unique(np.geomspace(1, length, MAX_HISTORY_POINTS).round().astype(int))
    return [(generation, float(mean[generation - 1])) for generation in generations.tolist()]


def _settings(estimator: Any) -> str:
    if hasattr(estimator, "steps"):
        return " then ".join(_settings(step) for _, step in estimator.steps)
    own = estimator.get_params(deep=False)
    stated = ", ".join(f"{name}={own[name]}" for name in _STATED if own.get(name) is not None)
    return f"{type(estimator).__name__}({stated})"
