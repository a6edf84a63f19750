"""Results as tables of text, which the terminal and the page both show."""

from collections.abc import Iterator

from baleen_trainer.studies.figures import MEASURES, PERCENTAGES, TTest
from baleen_trainer.studies.results import ArmResult, StreamResult, TrialResult

Table = list[list[str]]  # the first row is the heading


def heading(trial: TrialResult) -> str:
    whose = "clean protocol" if trial.clean else "paper's protocol"
    return f"On {trial.data}: {whose}, {trial.protocol}"


def description(trial: TrialResult) -> str:
    claim = f" The paper claims: {trial.claim}." if trial.claim else ""
    return (
        f"{trial.rows:,} rows, of which {trial.positives:,} are {trial.positive}, the positive "
        f"class. Seeds: {trial.seeds}. Splits in all: {trial.splits}.{claim}"
    )


def measures_table(trial: TrialResult) -> Table:
    """Means over the seeds. Accuracy to G-mean are in percent."""
    return [
        ["", "columns", *MEASURES],
        *(
            [arm.name, f"{arm.columns:.0f}"]
            + [_figure(name, arm.measures[name].mean) for name in MEASURES]
            for arm in trial.arms
        ),
    ]


def spread_table(trial: TrialResult) -> Table:
    head = ["", "accuracy sd", "lowest", "highest", "F sd", "MCC sd", "search CPU s", "fit CPU s"]
    return [head, *map(_spread_row, trial.arms)]


def tests_table(trial: TrialResult) -> Table:
    head = ["paired t-test", "accuracy gain", "pairs", "t", "p", "corrected p"]
    return [head, *map(_test_row, trial.tests)]


def stream_table(results: list[StreamResult]) -> Table:
    return [
        ["spamassassin stream", "columns", "1-AUC %", "missed % at 1%", "CPU ms per message"],
        *(
            [
                result.recipe,
                str(result.columns),
                f"{100 * result.ranking_error:.2f}",
                f"{100 * result.missed_at_one_percent:.1f}",
                f"{1000 * result.seconds_per_message:.2f}",
            ]
            for result in results
        ),
    ]


def aligned(table: Table) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        figures = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        yield "  ".join([name.ljust(widths[0]), *figures])


def _spread_row(arm: ArmResult) -> list[str]:
    accuracy = arm.measures["accuracy"]
    return [
        arm.name,
        *(_figure("accuracy", x) for x in (accuracy.deviation, accuracy.lowest, accuracy.highest)),
        *(_figure(name, arm.measures[name].deviation) for name in ("F", "MCC")),
        f"{arm.search_seconds:.2f}",
        f"{arm.fit_seconds:.2f}",
    ]


def _test_row(test: TTest) -> list[str]:
    return [
        f"{test.arm} against {test.versus}",
        f"{100 * test.difference:+.2f}",
        str(test.pairs),
        "-" if test.t is None else f"{test.t:.2f}",
        *("-" if p is None else f"{p:.2g}" for p in (test.p, test.corrected_p)),
    ]


def _figure(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{100 * value:.2f}" if name in PERCENTAGES else f"{value:.3f}"
