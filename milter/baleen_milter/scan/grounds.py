"""The reasons for one verdict, from the model, memory, the lists and the rules together."""

from collections.abc import Mapping

from baleen_core.model import reasons
from baleen_milter.scan.policy import Decision, Findings


def grounds(
    decision: Decision,
    findings: Findings,
    of_model: Mapping[str, float],
    of_memory: Mapping[str, float],
) -> list[str]:
    """Whatever overruled the score comes first, with the points by which it moved it."""
    points, first = dict(of_model), []
    if decision.overruled:
        first = [decision.reason]
        if decision.spam:
            first += [rule for rule in findings.broken if rule != decision.reason]
        points |= dict.fromkeys(first, 0.0)
        points[decision.reason] = decision.score - findings.score
    else:
        points |= of_memory
        if findings.ruling:
            first = [findings.ruling]
            points[findings.ruling] = decision.score - (findings.score + findings.memory_points)
    if decision.spared:
        points[f"spared-{decision.spared}"] = 0.0
    return reasons.written(points, first)
