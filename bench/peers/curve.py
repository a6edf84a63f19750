"""The learning curve: Baleen and bogofilter, trained on the newest few messages of each class."""

from collections.abc import Iterator

from bench.filters.baleen import Baleen
from bench.peers import figures
from bench.peers.figures import percent, table
from bench.peers.run import Run, Scores, labels, paths
from bench.streams import Sample

SIZES = (100, 200, 400, 800, None)  # None is the whole first half.
NAMES = ("baleen", "bogofilter")


def measure(run: Run) -> Iterator[str]:
    truth = {stream: labels(run.stream(stream).test) for stream in run.streams}
    columns = []
    for size in SIZES:
        results = [
            {stream: (truth[stream], scores(run, name, stream, size)) for stream in truth}
            for name in NAMES
        ]
        errors = [[figures.floored_error(*each[stream]) for each in results] for stream in truth]
        errors.append(
            [figures.mean_error(map(each.__getitem__, run.hard_streams)) for each in results]
        )
        columns.append([" / ".join(percent(error, 2) for error in pair) for pair in errors])
    rows = zip([*truth, "Geometric mean, without lists"], *columns, strict=True)
    title = "1-AUC % of Baleen / bogofilter, by the number of messages learned of each class"
    yield table(title, ["Stream", *(str(size or "All") for size in SIZES)], rows)


def scores(run: Run, name: str, stream: str, size: int | None) -> Scores:
    if size is None:
        return run.scores(name, stream)

    def compute() -> list[float]:
        mail = run.stream(stream, name)
        with Baleen() if name == "baleen" else run.peer(name) as learner:
            learner.learn(newest(mail.train, size))
            return learner.score(paths(mail.test))

    return run.kept(name, f"{stream}-newest-{size}", compute)


def newest(samples: list[Sample], size: int) -> list[Sample]:
    """The last `size` of each class, or all that it has, still in order of arrival."""
    ham = [sample for sample in samples if not sample.spam]
    spam = [sample for sample in samples if sample.spam]
    chosen = {*ham[-size:], *spam[-size:]}
    return [sample for sample in samples if sample in chosen]
