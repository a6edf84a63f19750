"""What the mask and each column group earn: `default`, with one thing taken away at a time."""

import time
from collections.abc import Iterator
from pathlib import Path

from baleen_core.message import parse
from baleen_core.model.model import Model
from bench.peers import figures
from bench.peers.figures import percent, table
from bench.peers.run import Run, labels, paths

GROUPS = ("spambase", "keywords", "structure", "sender", "world", "evidence")
REPEATS = 3


def unmasked(*groups: str) -> tuple[str, ...]:
    return ("--optimizer", "none", "--groups", ",".join(groups))


VARIANTS = {
    "`default`": (),
    "No mask": unmasked(*GROUPS),
    **{
        f"No mask, no `{group}`": unmasked(*(other for other in GROUPS if other != group))
        for group in GROUPS
    },
    "No mask, `evidence` alone": unmasked("evidence"),
}


def measure(run: Run) -> Iterator[str]:
    streams = run.hard_streams
    truth = [labels(run.stream(stream).test) for stream in streams]
    models = {name: run.model(streams[0], *options) for name, options in VARIANTS.items()}
    costs = scoring_costs(models, paths(run.stream(streams[0]).test))
    rows = []
    for name, options in VARIANTS.items():
        scores = [run.scores("baleen", stream, *options) for stream in streams]
        pairs = list(zip(truth, scores, strict=True))
        rows.append(
            [
                name,
                percent(figures.mean_error(pairs), 3),
                sum(figures.missed_count(*pair) for pair in pairs),
                percent(figures.floored_error(*pairs[0]), 3),
                len(Model.load(models[name]).manifest.columns),
                f"{costs[name] / costs['`default`']:.2f}",
            ]
        )
    heads = ["Model", "Geometric mean of 1-AUC %", "Missed at 1%", "1-AUC %", "Columns", "CPU"]
    title = f"Ablation. The last three columns are for {streams[0]}; CPU is relative to `default`"
    yield table(title, heads, rows)


def scoring_costs(models: dict[str, Path], mail: list[Path]) -> dict[str, float]:
    """CPU seconds from bytes to scores: each model's least, in rounds of taking turns."""
    messages = [path.read_bytes() for path in mail]
    times: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(REPEATS):
        for name, path in models.items():
            model = Model.load(path)
            started = time.process_time()
            for raw in messages:
                model.score(parse(raw))
            times[name].append(time.process_time() - started)
    return {name: min(rounds) for name, rounds in times.items()}
