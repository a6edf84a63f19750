"""Build the general mail and the starter model, and print the table for the card.

python -m models.build CORPORA
"""

import sys
from pathlib import Path

import numpy as np

from baleen_core.model import SPAM_SCORE, STARTER, Model
from baleen_core.rates import Rate
from baleen_trainer.recipes.catalogue import DEFAULT
from baleen_trainer.sources.mail import Mail
from baleen_trainer.training import general
from baleen_trainer.training.examples import Example, choose
from baleen_trainer.training.extraction import Plan
from baleen_trainer.training.gathering import gather
from baleen_trainer.training.pipeline import Options, measured_rows, train
from baleen_trainer.training.retraining import score_examples
from models.sources import read_sources

PLAN = Plan.of_groups(DEFAULT.groups, keywords=0)
STARTER_BITS = 19  # two tables of 2 MB
MOST = {"spamassassin": 1000, "notices": 600, "bounces": 200, "scams": 200}
# Only these came with the header and the markup of mail today. The rest would teach that having
# none, or having that of 2002, gives the label away.
WHOLE = ("newsletters", "commercial")
TEXT_VIEWS = ("evidence:text", "evidence:words")


def sample(source: str, examples: list[Example]) -> list[Example]:
    """At most so many of each class, spread evenly."""
    classes = ([e for e in examples if e.spam == spam] for spam in (False, True))
    sizes = [(rows, min(len(rows), MOST.get(source, len(rows)))) for rows in classes]
    return [rows[step * len(rows) // size] for rows, size in sizes for step in range(size)]


def general_mail(sources: dict[str, list[Example]]) -> general.GeneralMail:
    pairs = [(name, e) for name, examples in sources.items() for e in sample(name, examples)]
    names, examples = [name for name, _ in pairs], [example for _, example in pairs]
    hashes = {
        view: [e.features.hashes[at][0] * (view in TEXT_VIEWS or n in WHOLE) for n, e in pairs]
        for at, (view, *_) in enumerate(PLAN.tables)
        if view != "evidence:names"  # Who writes to somebody else says nothing here.
    }
    values = dict(zip(PLAN.measured, measured_rows(examples, PLAN).T, strict=True))
    return general.GeneralMail(
        np.array(names), np.array([e.spam for e in examples]), values, hashes
    )


def starter(*left_out: str) -> Model:
    options = Options(DEFAULT, bits=STARTER_BITS, origin="starter", left_out=left_out)
    return train([], PLAN, options).model


def rates(model: Model, examples: list[Example]) -> str:
    flagged = score_examples(model, examples, PLAN) >= SPAM_SCORE
    labels = np.array([example.spam for example in examples])
    counts = [Rate(int(flagged[rows].sum()), int(rows.sum())) for rows in (~labels, labels)]
    return " | ".join(
        f"{r.value:.1%} ({r.count:,} of {r.total:,})" if r.total else "-" for r in counts
    )


def main(mail: dict[str, list[Mail]]) -> None:
    sources = {name: choose(gather(found, PLAN), [], now=0) for name, found in mail.items()}
    general_mail(sources).save(general.PATH)
    STARTER.write_bytes(starter().to_bytes())
    print("| Source left out | Wanted mail flagged | Spam caught |\n| --- | --- | --- |")
    for name, examples in sources.items():
        print(f"| `{name}` | {rates(starter(name), examples)} |")


if __name__ == "__main__":
    main(read_sources(Path(sys.argv[1])))
