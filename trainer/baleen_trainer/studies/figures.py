"""The measures that the papers use, and the t-tests between two arms."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from scipy import stats
from scipy.special import expit

from baleen_trainer.measures import ranking_error
from baleen_trainer.studies.datasets import Floats, Labels

PERCENTAGES = ("accuracy", "FP rate", "FN rate", "precision", "recall", "F", "NPV", "G-mean")
MEASURES = (*PERCENTAGES, "kappa", "MCC", "RMSE", "AUC")


class Spread(msgspec.Struct, frozen=True):
    """A measure over the seeds. With one seed there is no deviation."""

    mean: float
    deviation: float | None
    lowest: float
    highest: float


class TTest(msgspec.Struct, frozen=True):
    """A paired test of accuracy over the splits. With no variance there is no t."""

    arm: str
    versus: str
    difference: float
    pairs: int
    t: float | None
    p: float | None
    corrected_p: float | None


def measure(labels: Labels, scores: Floats) -> dict[str, float]:
    """A score above zero calls a row positive. A ratio of nothing, such as MCC's, counts as 0."""
    called = scores > 0
    tp, fp = int((called & labels).sum()), int((called & ~labels).sum())
    fn, tn = int((~called & labels).sum()), int((~called & ~labels).sum())
    recall, fp_rate = _ratio(tp, tp + fn), _ratio(fp, fp + tn)
    agreement = tp * tn - fp * fn
    return {
        "accuracy": (tp + tn) / len(labels),
        "FP rate": fp_rate,
        "FN rate": 1 - recall,
        "precision": _ratio(tp, tp + fp),
        "recall": recall,
        "F": _ratio(2 * tp, 2 * tp + fp + fn),
        "NPV": _ratio(tn, tn + fn),
        "G-mean": math.sqrt(recall * (1 - fp_rate)),
        "kappa": _ratio(2 * agreement, (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        "MCC": _ratio(agreement, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
        "RMSE": math.sqrt(np.mean(np.square(expit(scores) - labels))),
        "AUC": 1 - ranking_error(labels, scores),
    }


def spread(values: Sequence[float]) -> Spread:
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Spread(float(np.mean(values)), deviation, min(values), max(values))


def t_test(arm: str, versus: str, differences: Floats, tested_per_learned: float) -> TTest:
    """Give the plain test, as the papers do, and Nadeau and Bengio's corrected one.

    Splits share most of their training rows, so the plain test finds too much significant.
    """
    pairs, mean = len(differences), float(differences.mean())
    if pairs < 2 or np.ptp(differences) < 1e-12:
        return TTest(arm, versus, mean, pairs, None, None, None)
    variance = differences.var(ddof=1)
    plain = mean / math.sqrt(variance / pairs)
    corrected = mean / math.sqrt(variance * (1 / pairs + tested_per_learned))
    p, corrected_p = (2 * float(stats.t.sf(abs(t), pairs - 1)) for t in (plain, corrected))
    return TTest(arm, versus, mean, pairs, plain, p, corrected_p)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
