"""Models and their actions in words, for the commands that show them."""

import textwrap
from pathlib import Path

from baleen_core.model.manifest import SPAM_SCORE, Manifest
from baleen_core.model.rates import Rate
from baleen_core.settings.in_force import InForce
from baleen_core.store.ledger.counts import NO_RATE

_NAME_WIDTH = 26
_VALUE_WIDTH = 72


def served_instead(named: Path | None, current: Path) -> list[str]:
    """A line that warns if the settings name a model other than the store's current one."""
    if named in (None, current):
        return []
    return [f"The daemon serves {named} instead, as its settings say."]


def holdout_rates(manifest: Manifest, spam_score: float = SPAM_SCORE) -> tuple[Rate, Rate]:
    """Return the held-out false-positive and miss rates, if they are the site's own."""
    if (held := manifest.site_holdout(spam_score)) is None:
        return NO_RATE, NO_RATE
    return Rate(held.false_positives, held.ham), Rate(held.spam - held.caught, held.spam)


def describe_model(manifest: Manifest) -> list[str]:
    wrong, missed = holdout_rates(manifest)
    no_reject = f"none: {manifest.no_reject_reason}"
    facts = {
        "model": [manifest.id],
        "recipe": [f"{manifest.recipe}, seed {manifest.seed}"],
        "learned from": [f"{manifest.ham:,} ham and {manifest.spam:,} spam"],
        "sources": [f"--{source.kind} {source.path}" for source in manifest.sources],
        "false-positive budget": [f"{manifest.max_fp:.2%}"],
        "false positives, holdout": [str(wrong)],
        "missed spam, holdout": [str(missed)],
        "reject score": [
            no_reject if manifest.reject_score is None else f"{manifest.reject_score:.1f}"
        ],
        f"{len(manifest.columns)} columns": textwrap.wrap(" ".join(manifest.columns), _VALUE_WIDTH),
    }
    return [
        f"{'' if number else name:<{_NAME_WIDTH}}{line}"
        for name, lines in facts.items()
        for number, line in enumerate(lines)
    ]


def action_in_words(own: InForce, manifest: Manifest) -> str:
    """What happens to spam under these settings and this model together."""
    flags = f"from a score of {own.spam_score:.1f}"
    if own.chosen_action == "observe":
        return f"observe, as spam {flags}"
    if own.chosen_action != "reject":
        return f"{own.chosen_action} {flags}"
    if (score := own.rejects_from(manifest.may_reject, manifest.reject_score)) is None:
        return f"tag {flags}; this model rejects nothing, though the settings ask for it"
    return f"tag {flags}, and reject from {score:.1f}"
