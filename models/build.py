"""Build the general mail and the starter model, and print the table for the card.

python -m models.build CORPORA
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from baleen_core.columns import ACCUSING
from baleen_core.columns.weights import Floats
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import STARTER, Model
from baleen_core.model.rates import Rate
from baleen_trainer.classifiers.stacking import Stacker, balanced
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather
from baleen_trainer.features.values import measured_rows
from baleen_trainer.folds import Flags, evenly
from baleen_trainer.learning import general
from baleen_trainer.learning.evidence import cross_fit
from baleen_trainer.learning.fitting import Dataset, Fit
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, assemble
from baleen_trainer.learning.scoring import score_examples
from baleen_trainer.recipes.catalogue import DEFAULT
from models.sources import read_sources

PLAN = Plan.of_groups(DEFAULT.groups, keywords=0)
STARTER_BITS = 19  # two tables of 2 MB
MOST = {"spamassassin": 500, "notices": 400, "newsletters": 300, "bounces": 150, "scams": 100}
# Only these came with the header and the markup of mail today. The rest would teach that having
# none, or having that of 2002, gives the label away.
WHOLE = ("newsletters", "commercial", "assorted")
FOR_ALL = ("evidence:text", "evidence:words", "evidence:names")
TABLES = {"evidence:text": "evidence:text", "evidence:general_words": "evidence:words"}
# Each has a reason to point one way on any site. What today's spam has as often as wanted mail
# does, such as a signature or one-click unsubscribing, is left for a site's own mail to weigh.
# So is what honest mail has that this public mail lacks, such as an acronym for a domain. And
# of two columns that say much the same there is one, or a single habit would be counted twice.
FACTS = """world:known_author world:known_list sender:client_agrees sender:name_agrees
sender:named_in_text sender:others_signed sender:tenant
sender:made_up_user sender:name_fits_nothing sender:name_shows_another
sender:replies_go_to_a_mailbox sender:styled_letters sender:no_recipient sender:nameless_client
sender:link_to_a_number world:known_unproven
world:abused_ending world:links_all_unknown world:link_to_hosting world:link_shortened""".split()
HABITS = ["structure:odd_date", "structure:subject_capitals"]
# Until the mail says otherwise, each is worth a point.
PRIOR = {name: 1.0 if name in (*ACCUSING, *HABITS) else -1.0 for name in (*FACTS, *HABITS)}
# A source weighs this many times the root of its size, since its messages are much alike.
SOURCE_WEIGHT = 10.0


def sample(source: str, examples: list[Example]) -> list[Example]:
    """At most so many of each class, spread evenly."""
    classes = ([e for e in examples if e.spam == spam] for spam in (False, True))
    return [example for rows in classes for example in evenly(rows, MOST.get(source))]


def general_mail(sources: dict[str, list[Example]]) -> general.GeneralMail:
    pairs = [(name, e) for name, examples in sources.items() for e in sample(name, examples)]
    features = [example.features for _, example in pairs]
    hashes = {
        view: [e.features.hashes[at][0] * (view in FOR_ALL or n in WHOLE) for n, e in pairs]
        for at, (view, *_) in enumerate(PLAN.tables)
    }
    return general.GeneralMail(
        np.array([name for name, _ in pairs]),
        np.array([example.spam for _, example in pairs]),
        dict(zip(PLAN.measured, measured_rows(features, PLAN).T, strict=True)),
        hashes,
        np.array([one.author_and_date for one in features], dtype=np.uint64),
    )


def starter(mail: general.GeneralMail) -> Model:
    """Each source's text is scored by tables that didn't learn it, as unfamiliar mail is."""
    blocks = np.unique(mail.sources, return_inverse=True)[1]
    tables = {
        view: cross_fit([view], mail.for_view(hashes)._replace(blocks=blocks), 0, STARTER_BITS)
        for view, hashes in TABLES.items()
    }
    values = {**mail.values, **{view: table.columns[:, 0] for view, table in tables.items()}}
    names, spam = [*TABLES, *PRIOR], mail.labels.astype(float)
    rows, kinds = np.column_stack([values[name] for name in names]), 2 * blocks + mail.labels
    weights = SOURCE_WEIGHT / np.sqrt(np.bincount(kinds)[kinds])
    estimator = Stacker(names, PRIOR)
    classifier = estimator.weigh(rows, spam, balanced(spam, weights)).export()
    odds = classifier.decide(rows)
    data = Dataset.undated(names, rows, mail.labels)
    data = replace(data, blocks=blocks, weights=weights, general=dict.fromkeys(names, 0.0))
    fit = Fit(data, estimator, classifier, 0.0, 1.0, odds, 1 - spam, np.zeros(0))
    evidence = {view: table.evidence for view, table in tables.items()}
    return assemble(fit, evidence, Options(DEFAULT, origin="starter"), odds)


def left_out(sources: dict[str, list[Example]]) -> Iterator[tuple[str, Flags, Floats]]:
    """Each source's labels, with its scores from a starter that was built without it."""
    shipped = general.load()
    for name, examples in sources.items():
        model = starter(shipped.only(shipped.sources != name))
        yield name, np.array([e.spam for e in examples]), score_examples(model, examples, PLAN)


def read(corpora: Path) -> dict[str, list[Example]]:
    return {name: choose(gather(mail, PLAN), [], 0) for name, mail in read_sources(corpora).items()}


def main(sources: dict[str, list[Example]]) -> None:
    general_mail(sources).save(general.PATH)
    general.load.cache_clear()
    STARTER.write_bytes(starter(general.load()).to_bytes())
    print("| Source left out | Ham flagged | Spam caught |\n| --- | --- | --- |")
    for name, labels, scores in left_out(sources):
        flagged = scores >= SPAM_SCORE
        rates = (Rate(int(flagged[rows].sum()), int(rows.sum())) for rows in (~labels, labels))
        cells = (f"{r.value:.1%} ({r.count:,} of {r.total:,})" if r.total else "-" for r in rates)
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(read(Path(sys.argv[1])))
