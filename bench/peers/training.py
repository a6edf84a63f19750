"""What it costs each filter to learn the first half of `spamassassin`."""

import time
from collections.abc import Iterator

from bench.filters.baleen import Baleen
from bench.peers.figures import table
from bench.peers.run import Run, progress

STREAM = "spamassassin"


def measure(run: Run) -> Iterator[str]:
    names = ["baleen", *run.peers]
    if "rspamd" in names:
        names.insert(names.index("rspamd") + 1, "rspamd-bulk")
    costs = {name: cost(run, name) for name in names}
    rows = [
        [name, f"{cpu:.1f}", f"{costs['baleen'][0] / cpu:.2f}", f"{elapsed:.1f}"]
        for name, (cpu, elapsed) in costs.items()
    ]
    heads = ["Filter", "CPU, s", "Baleen's CPU over it", "Elapsed, s"]
    yield table(f"Learning {len(run.stream(STREAM).train):,} messages", heads, rows)


def cost(run: Run, name: str) -> tuple[float, float]:
    progress(f"{name} is learning")
    mail = run.stream(STREAM, name).train
    with Baleen() if name == "baleen" else run.peer(name) as learner:
        cpu, started = learner.cpu(), time.monotonic()
        learner.learn(mail)
        return learner.cpu() - cpu, time.monotonic() - started
