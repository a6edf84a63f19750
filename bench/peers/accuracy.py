"""Every filter on every stream: its ranking, and its verdicts at the threshold it ships with."""

from collections.abc import Iterator

import numpy as np

from baleen_trainer.measures import missed_at, ranking_error
from bench.filters.baleen import Baleen
from bench.filters.bogofilter import Bogofilter
from bench.filters.rspamd import Rspamd
from bench.filters.spamassassin import SpamAssassin
from bench.peers import chart, figures
from bench.peers.figures import percent, table
from bench.peers.run import Labels, Run, Scores, labels

CUTOFFS = {
    "baleen": Baleen.cutoff,
    "bogofilter": Bogofilter.cutoff,
    "rspamd": Rspamd.cutoff,
    "spamassassin": SpamAssassin.cutoff,
}
Truth = dict[str, Labels]  # By stream.
Results = dict[str, dict[str, Scores]]  # By filter, then by stream.


def measure(run: Run) -> Iterator[str]:
    truth = {stream: labels(run.stream(stream).test) for stream in run.streams}
    results = {
        name: {stream: best_scores(run, name, stream, truth[stream]) for stream in truth}
        for name in ("baleen", *run.peers)
    }
    errors = {
        name: {stream: figures.floored_error(truth[stream], scores[stream]) for stream in truth}
        for name, scores in results.items()
    }
    chart.draw(errors, run.work / "benchmarks.png")
    yield ranking(truth, results, run.hard_streams)
    yield ratios(truth, results, run.hard_streams)
    yield verdicts(truth, results)


def best_scores(run: Run, name: str, stream: str, truth: Labels) -> Scores:
    """Rspamd has two ways to learn, and gets the benefit of the better on each stream."""
    ways = ("rspamd", "rspamd-bulk") if name == "rspamd" else (name,)
    return min(
        (run.scores(way, stream) for way in ways),
        key=lambda s: ranking_error(*figures.scored(truth, s)),
    )


def ranking(truth: Truth, results: Results, hard: list[str]) -> str:
    rows = [
        [stream, *(cell(truth[stream], scores[stream]) for scores in results.values())]
        for stream in truth
    ]
    means, totals = ["Geometric mean, without lists"], ["Spams missed at 1%, without lists"]
    for scores in results.values():
        pairs = [(truth[stream], scores[stream]) for stream in hard]
        means.append(percent(figures.mean_error(pairs), 3))
        whole = not any(np.isnan(values).any() for _, values in pairs)
        totals.append(str(sum(figures.missed_count(*pair) for pair in pairs)) if whole else "")
    title = "1-AUC % / spam missed % at 1% of ham flagged / at 0.1%"
    return table(title, ["Stream", *results], [*rows, means, totals])


def cell(truth: Labels, scores: Scores) -> str:
    mark = " (sample)" if np.isnan(scores).any() else ""
    truth, scores = figures.scored(truth, scores)
    missed = [percent(missed_at(truth, scores, rate)) for rate in (figures.FLAGGED_HAM, 0.001)]
    return " / ".join([percent(ranking_error(truth, scores), 3), *missed]) + mark


def ratios(truth: Truth, results: Results, hard: list[str]) -> str:
    """Baleen's 1-AUC over each peer's. Both are resampled on the same messages."""
    peers = [name for name in results if name != "baleen"]
    columns = []
    for peer in peers:
        ratio = {
            stream: paired_ratios(
                truth[stream], results["baleen"][stream], results[peer][stream], seed
            )
            for seed, stream in enumerate(truth)
        }
        mean = np.exp(np.mean([np.log(ratio[stream]) for stream in hard], axis=0))
        columns.append([figures.with_interval(r[0], r[1:]) for r in (*ratio.values(), mean)])
    rows = zip([*truth, "Geometric mean, without lists"], *columns, strict=True)
    title = "Baleen's 1-AUC as a share of each peer's, with 95% paired bootstrap intervals"
    return table(title, ["Stream", *peers], rows)


def paired_ratios(truth: Labels, ours: Scores, theirs: Scores, seed: int) -> Scores:
    """The measured ratio, then the resampled ones, on the messages that the peer scored."""
    known = ~np.isnan(theirs)

    def errors(scores: Scores) -> Scores:
        pair = truth[known], scores[known]
        return np.array([figures.floored_error(*pair), *figures.resampled_errors(*pair, seed)])

    return errors(ours) / errors(theirs)


def verdicts(truth: Truth, results: Results) -> str:
    def errors(spam: Labels, flagged: Labels) -> str:
        mistakes = (flagged[~spam], ~flagged[spam])
        return " / ".join(f"{each.sum()} ({percent(each.mean(), 2)}%)" for each in mistakes)

    rows = []
    for title, streams in {**{stream: [stream] for stream in truth}, "All": list(truth)}.items():
        spam = np.concatenate([truth[stream] for stream in streams])
        row = [title, f"{(~spam).sum()} / {spam.sum()}"]
        for name, scores in results.items():
            joined = np.concatenate([scores[stream] for stream in streams])
            known, joined = figures.scored(spam, joined)
            row.append(errors(known, joined >= CUTOFFS[name]))
        rows.append(row)
    title = "False positives / spams missed, at each filter's default threshold"
    return table(title, ["Stream", "Ham / spam", *results], rows)
