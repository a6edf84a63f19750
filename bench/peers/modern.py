"""Today's mail: hard commercial cases, and wanted mail of kinds that a site's training lacked."""

import math
from collections.abc import Iterator

import numpy as np

from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather, tell_skipped
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, train
from baleen_trainer.learning.scoring import score_examples
from baleen_trainer.measures import ranking_error
from baleen_trainer.recipes.catalogue import DEFAULT, compose
from baleen_trainer.sources.mail import read_path
from bench.peers.figures import percent, table
from bench.peers.learning import PLAN, mistakes, read
from bench.peers.run import Run, labels, paths
from bench.streams import Sample, index_of

RAW_STREAMS = ("spamassassin", "lists")


def folder(name: str) -> list[Example]:
    return gather(read_path(index_of("commercial").parents[1] / name, tell_skipped), PLAN)


def learned(examples: list[Example], *left_out: str) -> Model:
    return train(choose(examples, [], math.inf), PLAN, Options(DEFAULT, left_out=left_out)).model


def flagged(model: Model, examples: list[Example]) -> str:
    return str((score_examples(model, examples, PLAN) >= SPAM_SCORE).sum())


def measure(run: Run) -> Iterator[str]:
    yield unfamiliar(run)
    yield commercial(run)


def unfamiliar(run: Run) -> str:
    kinds = {name: folder(f"{name}/ham") for name in ("newsletters", "notices")}
    kinds["commercial"] = read([s for s in run.stream("commercial").samples if not s.spam])
    phishing, scams, rows = folder("phishing/phish"), folder("scams/spam"), []
    for name in RAW_STREAMS:
        first, second = read(run.stream(name).train), read(run.stream(name).test)
        spam, shipped = np.array([e.spam for e in second]), learned(first)
        models = {kind: learned(first, kind) for kind in kinds}
        own = [
            mistakes(spam, score_examples(m, second, PLAN) >= SPAM_SCORE) for m in models.values()
        ]
        cells = (
            f"{flagged(models[kind], kinds[kind])} ({flagged(shipped, kinds[kind])})"
            for kind in kinds
        )
        caught = flagged(shipped, phishing), flagged(learned(first, "scams"), scams)
        rows.append([name, *cells, ", ".join(own), *caught])
    heads = ["Site", *(f"{kind} of {len(mail):,}" for kind, mail in kinds.items())]
    heads += ["Own mistakes", f"phishing of {len(phishing):,}", f"scams of {len(scams):,}"]
    return table("Flagged, with that set left out of the general mail (and in it)", heads, rows)


def commercial(run: Run) -> str:
    stream, theirs = run.stream("commercial"), run.stream("commercial", "bogofilter")
    spam, rows = labels(stream.test), []
    ours = score_examples(learned(read(stream.train), "commercial"), read(stream.test), PLAN)
    with run.peer("bogofilter") as peer:
        peer.learn(theirs.train)
        both = {
            "baleen": (ours, SPAM_SCORE),
            "bogofilter": (peer.score(paths(theirs.test)), peer.cutoff),
        }
    for name, (scores, cutoff) in both.items():
        error = percent(ranking_error(spam, np.array(scores)))
        rows.append(
            [f"{name}, from the first half", error, mistakes(spam, np.array(scores) >= cutoff)]
        )

    plan = Plan.of_groups(["sender"], keywords=0)
    others = [sample for name in RAW_STREAMS for sample in run.stream(name).samples]
    news = index_of("commercial").parent.with_name("newsletters") / "ham"
    others += [Sample(path, False) for path in sorted(news.iterdir())]
    recipe = compose(DEFAULT.name, ("sender",))
    model = train(choose(read(others, plan), [], math.inf), plan, Options(recipe)).model
    scores = score_examples(model, read(stream.samples, plan), plan)
    rows.append(
        [
            "`sender` columns, from other mail",
            percent(ranking_error(labels(stream.samples), scores)),
            "",
        ]
    )
    title = f"On `commercial`, whose second half has {(~spam).sum()} ham and {spam.sum()} spam"
    return table(title, ["Filter", "1-AUC %", "False positives / missed"], rows)
