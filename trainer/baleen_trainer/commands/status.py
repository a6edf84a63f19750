"""Show the false-positive and miss rates, for the site and for each model, now or in a period."""

import argparse
import json
import math
import time
from pathlib import Path

import msgspec

from baleen_core.days import DAY_SECONDS
from baleen_core.model.manifest import Manifest
from baleen_core.model.model import Model
from baleen_core.model.rates import Rate
from baleen_core.settings import Settings
from baleen_core.settings.in_force import Recipients
from baleen_core.store.ledger.counts import Counts, Estimate, Window
from baleen_core.store.ledger.queue import POLICY
from baleen_core.terminal import printable
from baleen_trainer.arguments import check_outputs, served_model
from baleen_trainer.periods import Period, add_period_arguments, period_of
from baleen_trainer.site import suspects
from baleen_trainer.site.access import open_site
from baleen_trainer.site.describe import action_in_words, holdout_rates
from baleen_trainer.site.figures import Figures
from baleen_trainer.site.options import add_site_arguments, site_settings
from baleen_trainer.site.sources import site_sources
from baleen_trainer.site.stage import Stage, stage_of

CAVEAT = "Reported rates miss the mistakes in unread Junk and in rejected mail; see `baleen audit`."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_period_arguments(parser)
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a page of charts")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = site_settings(args)
    period = _period(args, settings)
    check_outputs(args, args.report)
    with open_site(settings.state_dir, settings.ledger) as site:
        figures = site.figures(period) if period else None
        window = figures.window if figures else site.window()
        logins = site.suspects(settings)
        model = served_model(settings)
        pinned = site.models.pinned == model.manifest.id
        stage = stage_of(model.manifest, site_sources(settings))
    if figures and args.report:
        from baleen_trainer.page.status import write_status  # matplotlib takes a while to import

        write_status(args.report, figures, model.manifest.max_fp, CAVEAT)
    if args.json:
        result = _as_json(window, model, settings, pinned) | _period_as_json(figures)
        print(json.dumps(result | {"suspects": suspects.figures(logins)}))
    else:
        lines = suspects.lines(logins, settings)
        lines += _model_lines(model.manifest, settings, stage, pinned)
        lines += _mail_lines(window, model.manifest, figures)
        print("\n".join(map(printable, lines)))
    return 0


def _period(args: argparse.Namespace, settings: Settings) -> Period | None:
    """The period that was asked for. A page without one covers the window."""
    if (args.since, args.until, args.during) != (None, None, None):
        return period_of(args)
    return Period(time.time() - settings.ledger.window_days * DAY_SECONDS) if args.report else None


def _model_lines(manifest: Manifest, settings: Settings, stage: Stage, pinned: bool) -> list[str]:
    lines = [
        f"Model in use: {manifest.id} ({manifest.origin}{', pinned' if pinned else ''})",
        f"  stage                      {stage.name}: {stage.text}",
        f"  what would help            {stage.advice}",
        f"  false-positive budget      {manifest.max_fp:.2%}",
    ]
    for to, own in Recipients(settings).distinct().items():
        wrong, missed = holdout_rates(manifest, own.spam_score)
        lines += [
            *(["", f"Other settings, as for {to}"] if to else []),
            f"  action                     {action_in_words(own, manifest)}",
            f"  false positives, holdout   {wrong}{_warning(Estimate.of(wrong), manifest.max_fp)}",
            f"  missed spam, holdout       {missed}",
        ]
    return lines


def _mail_lines(window: Window, manifest: Manifest, figures: Figures | None) -> list[str]:
    changed = window.changed
    lines = [
        "",
        *([figures.missing] if figures and figures.missing else []),
        f"All mail scanned {figures.title if figures else f'in the last {window.days} days'}",
        *_rates(window, window.total, manifest.max_fp),
        f"  unmatched reports          {window.unmatched:,} (kept for training, not in the rates)",
        f"  passed by memory           {changed.passed:,} ({changed.missed:,} reported as wrong)",
        f"  flagged by memory          {changed.flagged:,} ({changed.rescued:,} reported as wrong)",
    ]
    if figures and figures.causes:
        lines += ["", "Chief reasons for flagging"]
        lines += [f"  {cause.messages:>9,}  {cause.text}" for cause in figures.causes]
    for model_id, counts in reversed(window.models.items()):
        title = f"Scanned by {model_id}{' (in use)' if model_id == manifest.id else ''}"
        lines += ["", "Decided by a list, a rule or GTUBE" if model_id == POLICY else title]
        lines += _rates(window, counts, manifest.max_fp)
    return [*lines, "", CAVEAT]


def _rates(window: Window, counts: Counts, budget: float) -> list[str]:
    reported = window.reported_false_positives(counts)
    audited = counts.audited_false_positives()
    return [
        f"  messages                   {counts.passed:,} passed, {counts.flagged:,} flagged "
        f"({counts.rejected:,} rejected, {counts.quarantined:,} quarantined)",
        f"  false positives, reported  {reported}{_warning(Estimate.of(reported), budget)}",
        f"  false positives, audited   {_audited(audited, counts)}{_warning(audited, budget)}",
        f"  missed spam, reported      {window.reported_misses(counts)}",
    ]


def _audited(rate: Estimate, counts: Counts) -> str:
    sample = f"{counts.reviewed:,} reviewed, {counts.unreviewed:,} unreviewed"
    if math.isnan(rate.value):
        return f"no data ({sample})" if counts.unreviewed else "no data"
    return f"{rate.value:.2%} ({sample}; 95% interval {rate.lower:.2%} to {rate.upper:.2%})"


def _warning(rate: Estimate, budget: float) -> str:
    return "  OVER BUDGET" if rate.is_over(budget) else ""


def _as_json(window: Window, model: Model, settings: Settings, pinned: bool) -> dict[str, object]:
    wrong, missed = holdout_rates(model.manifest, settings.spam_score)
    site = Recipients(settings).site
    return {
        "model": model.manifest.id,
        "pinned": pinned,
        "stage": stage_of(model.manifest).name,
        "budget": model.manifest.max_fp,
        "action": site.chosen_action,
        "spam_score": site.spam_score,
        "reject_score": site.rejects_from(model.manifest.may_reject, model.manifest.reject_score),
        "holdout": {"false_positive_ratio": _bounds(wrong), "miss_ratio": _bounds(missed)},
        "window_days": window.days,
        "unmatched": window.unmatched,
        "total": _counted(window, window.total),
        "memory": {
            "changed": window.changed.passed + window.changed.flagged,
            "to_spam": window.changed.flagged,
            "reported_wrong": window.changed.missed + window.changed.rescued,
        },
        "models": {name: _counted(window, counts) for name, counts in window.models.items()},
    }


def _period_as_json(figures: Figures | None) -> dict[str, object]:
    if not figures:
        return {}
    kinds = ("passed", "flagged", "quarantined", "rejected", "rescued", "missed")
    return {
        "since": figures.period.start,
        "until": figures.period.end,
        "missing": figures.missing or None,
        "reasons": [cause._asdict() for cause in figures.causes],
        "days": {
            str(day): {kind: getattr(counts, kind) for kind in kinds}
            for day, counts in figures.days.items()
        },
    }


def _counted(window: Window, counts: Counts) -> dict[str, object]:
    return {
        **msgspec.to_builtins(counts),
        "flagged": counts.flagged,
        "reported_false_positive_ratio": _bounds(window.reported_false_positives(counts)),
        "audited_false_positive_ratio": _bounds(counts.audited_false_positives()),
        "reported_miss_ratio": _bounds(window.reported_misses(counts)),
    }


def _bounds(rate: Rate | Estimate) -> dict[str, float] | None:
    estimate = Estimate.of(rate) if isinstance(rate, Rate) else rate
    return None if math.isnan(estimate.value) else estimate._asdict()
