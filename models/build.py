"""Build the general mail and the starter model, and print the table for the card.

python -m models.build CORPORA
"""

import sys
from pathlib import Path

import numpy as np

from baleen_core.columns import GROUPS, VERSION
from baleen_core.columns.weights import Floats
from baleen_core.model.manifest import SPAM_SCORE, Manifest
from baleen_core.model.model import STARTER, Model
from baleen_core.model.rates import Rate
from baleen_trainer.classifiers.stacking import Stacker
from baleen_trainer.features.examples import Example, choose
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather
from baleen_trainer.folds import Flags
from baleen_trainer.learning import general
from baleen_trainer.learning.evidence import cross_fit
from baleen_trainer.learning.pipeline import Options
from baleen_trainer.learning.retraining import score_examples
from baleen_trainer.learning.rows import measured_rows
from baleen_trainer.learning.thresholds import by_tail
from baleen_trainer.recipes.catalogue import DEFAULT
from baleen_trainer.sources.mail import Mail
from models.sources import read_sources

PLAN = Plan.of_groups(DEFAULT.groups, keywords=0)
STARTER_BITS = 19  # two tables of 2 MB
MOST = {"spamassassin": 1000, "notices": 600, "bounces": 200, "scams": 200}
# Only these came with the header and the markup of mail today. The rest would teach that having
# none, or having that of 2002, gives the label away.
WHOLE = ("newsletters", "commercial")
TEXT_VIEWS = ("evidence:text", "evidence:words")
FOR_ALL = (*TEXT_VIEWS, "evidence:names")
# The starter's columns mean the same on any site.
COLUMNS = (
    *TEXT_VIEWS,
    *("sender:agreement", "sender:oddity"),
    *("structure:hidden_share", "structure:odd_date", "structure:subject_capitals"),
)
FLAGGED = 0.005  # of wanted mail from sources that it hasn't learned


def sample(source: str, examples: list[Example]) -> list[Example]:
    """At most so many of each class, spread evenly."""
    classes = ([e for e in examples if e.spam == spam] for spam in (False, True))
    sizes = [(rows, min(len(rows), MOST.get(source, len(rows)))) for rows in classes]
    return [rows[step * len(rows) // size] for rows, size in sizes for step in range(size)]


def general_mail(sources: dict[str, list[Example]]) -> general.GeneralMail:
    pairs = [(name, e) for name, examples in sources.items() for e in sample(name, examples)]
    names, examples = [name for name, _ in pairs], [example for _, example in pairs]
    hashes = {
        view: [e.features.hashes[at][0] * (view in FOR_ALL or n in WHOLE) for n, e in pairs]
        for at, (view, *_) in enumerate(PLAN.tables)
    }
    values = dict(zip(PLAN.measured, measured_rows(examples, PLAN).T, strict=True))
    return general.GeneralMail(
        np.array(names), np.array([e.spam for e in examples]), values, hashes
    )


def starter(mail: general.GeneralMail) -> tuple[Model, Floats]:
    """The model, and each message's score from evidence and a classifier without its source."""
    tables = {v: cross_fit([v], mail.for_view(v), 0, 0, STARTER_BITS) for v in TEXT_VIEWS}
    values = {**mail.values, **{view: table.refitting[:, 0] for view, table in tables.items()}}
    rows, blocks = np.column_stack([values[n] for n in COLUMNS]), mail.for_view(COLUMNS[0]).blocks
    decisions = np.zeros(len(rows))
    for block in np.unique(blocks):
        held = blocks == block
        decisions[held] = (
            Stacker(COLUMNS).fit(rows[~held], mail.labels[~held]).export().decide(rows[held])
        )
    classifier = Stacker(COLUMNS).fit(rows, mail.labels).export()
    threshold = by_tail(-np.sort(-decisions[~mail.labels]), FLAGGED, spent=1.0)
    manifest = Manifest(
        features=VERSION,
        recipe=DEFAULT.name,
        seed=0,
        origin="starter",
        columns=COLUMNS,
        classifier=classifier.kind,
        threshold=threshold,
        max_fp=Options.max_fp,
        max_reject_fp=Options.max_reject_fp,
        no_reject_reason="it was not trained on this site's mail",
        groups=DEFAULT.groups,
        known_groups=tuple(GROUPS),
        ham=int((~mail.labels).sum()),
        spam=int(mail.labels.sum()),
    )
    evidence = {view: table.evidence for view, table in tables.items()}
    model = Model(manifest, classifier, evidence, rows.mean(axis=0))
    return model, SPAM_SCORE + decisions - threshold


def rates(scores: Floats, labels: Flags) -> str:
    counts = [
        Rate(int((scores[rows] >= SPAM_SCORE).sum()), int(rows.sum())) for rows in (~labels, labels)
    ]
    return " | ".join(
        f"{r.value:.1%} ({r.count:,} of {r.total:,})" if r.total else "-" for r in counts
    )


def main(mail: dict[str, list[Mail]]) -> None:
    sources = {name: choose(gather(found, PLAN), [], now=0) for name, found in mail.items()}
    general_mail(sources).save(general.PATH)
    shipped = general.load()
    model, scores = starter(shipped)
    STARTER.write_bytes(model.to_bytes())
    print("| Source | Flagged | Caught | Flagged, strictly | Caught, strictly |")
    print("| --- " * 5 + "|")
    for name, examples in sources.items():
        rows, labels = shipped.sources == name, np.array([e.spam for e in examples])
        strictly = score_examples(starter(shipped.without(name))[0], examples, PLAN)
        sampled = rates(scores[rows], shipped.labels[rows])
        print(f"| `{name}` | {sampled} | {rates(strictly, labels)} |")


if __name__ == "__main__":
    main(read_sources(Path(sys.argv[1])))
