"""A study's page: its tables, with ROC curves and the convergence of its searches."""

from pathlib import Path

from markupsafe import Markup
from matplotlib.axes import Axes

from baleen_trainer.page import charts
from baleen_trainer.page.render import write_page
from baleen_trainer.studies import tabulation
from baleen_trainer.studies.results import ROC_RATES, ArmResult, StudyResult, TrialResult
from baleen_trainer.studies.trials import MAJORITY

_DASHES = ("-", "--", ":")


def write_study(path: Path, study: StudyResult) -> None:
    trials = [
        {
            "heading": tabulation.heading(trial),
            "description": tabulation.description(trial),
            "measures": tabulation.measures_table(trial),
            "spread": tabulation.spread_table(trial),
            "tests": tabulation.tests_table(trial),
            "arms": trial.arms,
            "roc": _roc(trial),
            "convergence": _convergence(trial),
        }
        for trial in study.trials
    ]
    stream = tabulation.stream_table(study.stream)
    write_page(path, "study.html", title=study.title, study=study, trials=trials, stream=stream)


def _roc(trial: TrialResult) -> Markup:
    with charts.chart("False-positive rate", f"Recall of {trial.positive}") as drawn:
        for number, arm in enumerate(trial.arms):
            if arm.name != MAJORITY:
                drawn.axes.semilogx(ROC_RATES, arm.roc, **_style(number, arm))
        drawn.axes.set_ylim(0, 1.02)
        drawn.axes.xaxis.set_major_formatter(charts.percent_ticks())
        drawn.axes.yaxis.set_major_formatter(charts.percent_ticks())
        _legend(drawn.axes)
    return drawn.svg


def _convergence(trial: TrialResult) -> Markup | None:
    searches: dict[tuple[tuple[int, float], ...], tuple[int, ArmResult]] = {}
    for number, arm in enumerate(trial.arms):
        if arm.history:  # arms that share a search have one curve
            searches.setdefault(tuple(arm.history), (number, arm))
    if not searches:
        return None
    with charts.chart("Generation", "Mean best fitness (lower is better)") as drawn:
        for history, (number, arm) in searches.items():
            drawn.axes.semilogx(*zip(*history, strict=True), **_style(number, arm))
        drawn.axes.xaxis.set_major_formatter(charts.count_ticks())
        drawn.axes.xaxis.set_tick_params(which="minor", label1On=False)
        _legend(drawn.axes)
    return drawn.svg


def _style(number: int, arm: ArmResult) -> dict[str, object]:
    round_, colour = divmod(number, len(charts.PALETTE))
    return {
        "label": arm.name,
        "color": charts.PALETTE[colour],
        "linestyle": _DASHES[round_ % len(_DASHES)],
        "linewidth": 2.2 if number == 0 else 1.2,
    }


def _legend(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, handlelength=1.8)
