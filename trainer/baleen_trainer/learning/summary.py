"""The account of a training run that `baleen train` prints."""

import textwrap
from collections import Counter
from collections.abc import Sequence

import numpy as np

from baleen_core.columns import group_of
from baleen_core.model.manifest import SPAM_SCORE, VERDICT_LABELS, Holdout
from baleen_core.model.rates import Rate
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.values import measured_rows
from baleen_trainer.learning.pipeline import Trained
from baleen_trainer.learning.scoring import count_verdicts
from baleen_trainer.learning.thresholds import CONFIDENCE, allowed, ham_needed
from baleen_trainer.site.stage import stage_of

MAX_LISTED = 60
MAX_SUSPECTS = 20
WIDTH = 100
MIN_OF_A_KIND = 10


def summarize(trained: Trained) -> list[str]:
    """Return the lines that describe a model, its held-out rates and its thresholds."""
    manifest = trained.model.manifest
    ham, spam = manifest.labels
    lines = [
        f"Model {manifest.id}, recipe {manifest.recipe}, "
        f"from {manifest.ham:,} {ham} and {manifest.spam:,} {spam}.",
        *_mask(trained),
    ]
    held_out = "a random fifth" if manifest.origin == "table" else "the newest fifth"
    lines += [f"Held out ({held_out}, judged before the final fit):"]
    counts = count_verdicts(trained.judged_labels, trained.judged_scores)
    if manifest.labels == VERDICT_LABELS:
        own = [f"  {line}" for line in rates(counts)]
        if count := trained.unconfirmed_spam:
            own.append(f"  Baleen itself filed {count:,} of that spam, which flatters it.")
        return [
            *lines,
            *own,
            *_over_budget(counts, manifest.max_fp),
            *_general(trained),
            *_thresholds(trained),
        ]
    return [
        *lines,
        f"  Other {ham} called {spam}: {Rate(counts.false_positives, counts.ham)}",
        f"  {spam.capitalize()} recognised: {Rate(counts.caught, counts.spam)}",
    ]


def rates(counts: Holdout) -> list[str]:
    return [
        f"False-positive rate: {Rate(counts.false_positives, counts.ham)}",
        f"Catch rate:          {Rate(counts.caught, counts.spam)}",
    ]


def _over_budget(counts: Holdout, budget: float) -> list[str]:
    rate = Rate(counts.false_positives, counts.ham)
    if not rate.value > budget:
        return []
    shown = counts.false_positives > allowed(counts.ham, budget, CONFIDENCE)
    sure = "by more than chance explains" if shown else "though chance may explain it"
    text = f"That is OVER THE BUDGET of {100 * budget:g}%, {sure}. Look at the mail listed below."
    return textwrap.wrap(text, WIDTH)


def _general(trained: Trained) -> list[str]:
    """Return the lines that give the false-positive rate on the shipped wanted mail."""
    flagged = trained.general_scores >= SPAM_SCORE
    if not len(flagged):
        return []
    lines = [
        "Wanted mail in general (public newsletters, offers, notices and bounces), with each kind "
        "judged as if it were new:",
        f"  False-positive rate: {Rate(int(flagged.sum()), len(flagged))}",
    ]
    if trained.model.manifest.young:
        lines.append(stage_of(trained.model.manifest).text)
    return [part for line in lines for part in textwrap.wrap(line, WIDTH)]


def what_ham_lacks(examples: Sequence[Example], plan: Plan) -> list[str]:
    """Return a warning that names the kinds of wanted mail of which the site has little."""
    ham = [example for example in examples if not example.spam]
    columns = dict(
        zip(plan.measured, measured_rows([e.features for e in ham], plan).T > 0, strict=True)
    )
    names = ("list_unsubscribe", "html_share", "in_reply_to", "links")
    if not ham or any(f"structure:{name}" not in columns for name in names):
        return []
    bulk, html, reply, links = (columns[f"structure:{name}"] for name in names)
    kinds = {
        "newsletters and offers": bulk & html & ~reply,
        "receipts and notices": ~bulk & html & links & ~reply,
        "replies from people": reply,
        "messages from outside, with their Received fields": [e.features.from_outside for e in ham],
    }
    if not (lacking := [kind for kind, found in kinds.items() if sum(found) < MIN_OF_A_KIND]):
        return []
    return textwrap.wrap(
        f"Your ham has few or no {'; '.join(lacking)}. Your own rate says nothing of such mail. "
        "If your users get it, add a mailbox that has some.",
        WIDTH,
    )


def _mask(trained: Trained) -> list[str]:
    kept = trained.model.manifest.columns
    searched = Counter(group_of(name) or "table" for name in trained.model.manifest.searched)
    lines = [f"The mask keeps {len(kept):,} of {len(trained.model.manifest.searched):,} columns:"]
    for group, total in searched.items():
        names = [name.split(":", 1)[-1] for name in kept if (group_of(name) or "table") == group]
        listed = ", ".join(names[:MAX_LISTED]) + (", ..." if len(names) > MAX_LISTED else "")
        line = f"{group}, {len(names)} of {total}" + (f": {listed}" if names else "")
        lines += textwrap.wrap(line, WIDTH, initial_indent="  ", subsequent_indent="    ")
    return lines


def _thresholds(trained: Trained) -> list[str]:
    manifest = trained.model.manifest
    budget, needed = f"{100 * manifest.max_fp:g}%", ham_needed(manifest.max_fp)
    lines = [f"Spam is a score of 5.0 or more, set for a false-positive budget of {budget}."]
    if manifest.ham < needed and not manifest.young:
        lines += textwrap.wrap(
            f"Your {manifest.ham:,} ham can only show a rate below {min(3 / manifest.ham, 1):.2%}; "
            f"showing {budget} takes about {needed:,} ham.",
            WIDTH,
        )
    if manifest.reject_score is None:
        lines.append(f"The model won't reject: {manifest.no_reject_reason}.")
    else:
        lines.append(f"It can reject from a score of {manifest.reject_score:.1f}.")
    if suspects := _flagged_ham(trained):
        lines.append("Filed as ham but scored as spam, the highest first; move any that are spam:")
        lines += [f"  {source}" for source in suspects]
    return lines


def _flagged_ham(trained: Trained) -> list[str]:
    """Return the sources of the ham that scores as spam, the highest first."""
    scores = trained.scores.copy()
    scores[trained.judged] = np.maximum(scores[trained.judged], trained.judged_scores)
    rows = np.flatnonzero(~trained.fit.data.labels & (scores >= SPAM_SCORE))
    return [trained.sources[row] for row in rows[np.argsort(-scores[rows])][:MAX_SUSPECTS]]
