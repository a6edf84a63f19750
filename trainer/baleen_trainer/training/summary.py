"""The account of a training run that `baleen train` prints."""

import textwrap
from collections import Counter

from baleen_core.columns import group_of
from baleen_core.model.manifest import VERDICT_LABELS, Holdout
from baleen_core.rates import Rate
from baleen_trainer.training.pipeline import Trained
from baleen_trainer.training.thresholds import ham_needed

MAX_LISTED = 60
WIDTH = 100


def summarize(trained: Trained) -> list[str]:
    manifest = trained.model.manifest
    ham, spam = manifest.labels
    lines = [
        f"Model {manifest.id}, recipe {manifest.recipe}, "
        f"from {manifest.ham:,} {ham} and {manifest.spam:,} {spam}.",
        *_mask(trained),
    ]
    held_out = "a random fifth" if manifest.origin == "table" else "the newest fifth"
    lines += [f"Held out ({held_out}, judged before the final fit):"]
    counts = trained.fit.holdout
    if manifest.labels == VERDICT_LABELS:
        return [*lines, *(f"  {line}" for line in rates(counts)), *_thresholds(trained)]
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


def _mask(trained: Trained) -> list[str]:
    kept = trained.model.manifest.columns
    searched = Counter(group_of(name) or "table" for name in trained.data.names)
    lines = [f"The mask keeps {len(kept):,} of {len(trained.data.names):,} columns:"]
    for group, total in searched.items():
        names = [name.split(":", 1)[-1] for name in kept if (group_of(name) or "table") == group]
        listed = ", ".join(names[:MAX_LISTED]) + (", ..." if len(names) > MAX_LISTED else "")
        line = f"{group}, {len(names)} of {total}" + (f": {listed}" if names else "")
        lines += textwrap.wrap(line, WIDTH, initial_indent="  ", subsequent_indent="    ")
    return lines


def _thresholds(trained: Trained) -> list[str]:
    manifest, tag = trained.model.manifest, trained.fit.scale
    budget, needed = f"{100 * manifest.max_fp:g}%", ham_needed(manifest.max_fp)
    lines = [f"Spam is a score of 5.0 or more, set for a false-positive budget of {budget}."]
    if tag.ham < needed:
        lines += textwrap.wrap(
            f"That rests on {tag.ham:,} ham, which can only show a rate below "
            f"{min(3 / tag.ham, 1):.2%}; showing {budget} takes about {needed:,} ham. The "
            "threshold has a margin for this, so more ham will also catch more spam.",
            WIDTH,
        )
    if manifest.reject_score is None:
        lines.append(f"The model won't reject: {manifest.no_reject_reason}.")
    else:
        lines.append(f"It can reject from a score of {manifest.reject_score:.1f}.")
    if trained.misfiled:
        lines.append("Filed as ham but scored as spam, so left out of the threshold; check these:")
        lines += [f"  {source}" for source in trained.misfiled]
    return lines
