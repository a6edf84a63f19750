"""Build the starter model, and print the table for its card.

    python -m models.build_starter CORPORA

Public mail is unlike any site's, so out-of-fold scores would promise far too much. Each source is
therefore scored by a model trained on the other three, and half the budget is applied to those.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from baleen_core.columns.weights import Floats
from baleen_core.message import parse
from baleen_core.model import SPAM_SCORE, STARTER, Model
from baleen_core.rates import Rate
from baleen_trainer.recipes.catalogue import compose
from baleen_trainer.sources.index import read_index
from baleen_trainer.sources.mail import Mail, read_path
from baleen_trainer.training.examples import Example, choose
from baleen_trainer.training.extraction import Plan
from baleen_trainer.training.gathering import gather, tell_skipped
from baleen_trainer.training.pipeline import Options, train
from baleen_trainer.training.retraining import score_examples
from baleen_trainer.training.thresholds import TIE

# Headers tell these sources apart better than they tell ham from spam, so only the text is read.
PLAN = Plan(("evidence:text", "evidence:words"))
BITS = 19  # two tables of 2 MB

_DEFANGED = re.compile(rb"hxxp|\[([.:@])\]", re.IGNORECASE)
_REDACTED = re.compile(rb"[\w.+@\[-]*redacted[\w.@\]-]*", re.IGNORECASE)


def neutralise(raw: bytes) -> bytes:
    """Undo the collector's marks. This is done to the text as read, since some is in base64."""
    message = parse(raw)
    text = f"Subject: {message.subject}\nContent-Type: text/plain; charset=utf-8\n\n{message.text}"
    rearmed = _DEFANGED.sub(lambda found: found[1] or b"http", text.encode(errors="replace"))
    return _REDACTED.sub(b"", rearmed)


def read_sources(corpora: Path) -> dict[str, list[Example]]:
    def folder(name: str, *, spam: bool) -> list[Mail]:
        found = read_path(corpora / name / ("spam" if spam else "ham"), tell_skipped)
        return [replace(mail, spam=spam, arrival=None) for mail in found]

    mail = {
        "spamassassin": list(read_index(corpora / "spamassassin/index", tell_skipped)),
        "newsletters": folder("newsletters", spam=False),
        "bounces": folder("bounces", spam=False),
        "scams": [replace(m, raw=neutralise(m.raw)) for m in folder("scams", spam=True)],
    }
    return {name: choose(gather(found, PLAN), [], now=0) for name, found in mail.items()}


def train_without(sources: dict[str, list[Example]], left_out: str | None) -> Model:
    examples = [e for name, found in sources.items() if name != left_out for e in found]
    order = np.random.default_rng(0).permutation(len(examples))
    recipe = compose("default", ("evidence",), optimizer="none")
    return train(
        [examples[i] for i in order], PLAN, Options(recipe, bits=BITS, origin="starter")
    ).model


def decisions(model: Model, examples: list[Example]) -> Floats:
    manifest = model.manifest
    return (
        score_examples(model, examples, PLAN) - SPAM_SCORE
    ) / manifest.slope + manifest.threshold


def main(corpora: Path) -> None:
    sources = read_sources(corpora)
    scores = {name: decisions(train_without(sources, name), sources[name]) for name in sources}
    labels = {name: np.array([e.spam for e in sources[name]]) for name in sources}
    model = train_without(sources, None)
    ham = np.concatenate([scores[name][~labels[name]] for name in sources])
    threshold = float(np.quantile(ham, 1 - model.manifest.max_fp / 2, method="higher")) + TIE
    manifest = msgspec.structs.replace(model.manifest, id="", threshold=threshold)
    model = Model(manifest, model.classifier, model.evidence, model.typical)
    STARTER.write_bytes(model.to_bytes())

    print(f"Model {model.manifest.id}, threshold {threshold:.2f}\n")
    print("| Source left out | False-positive rate | Catch rate |\n| --- | --- | --- |")
    for name in sources:
        flagged = scores[name] >= threshold
        rates = [
            Rate(int(flagged[rows].sum()), int(rows.sum()))
            for rows in (~labels[name], labels[name])
        ]
        print(f"| `{name}` | {rates[0]} | {rates[1]} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
