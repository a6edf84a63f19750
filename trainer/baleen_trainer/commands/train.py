"""Build a model from labelled mail or a table, and say how it did on mail that was held out."""

import argparse
import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from baleen_core.columns import GROUPS
from baleen_core.errors import BaleenError
from baleen_core.model.manifest import VERDICT_LABELS, Source, SourceKind
from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_core.settings.imap import is_url
from baleen_core.store.directory import prepare
from baleen_core.store.models import ModelStore
from baleen_core.terminal import printable
from baleen_trainer import arguments, tuning
from baleen_trainer.classifiers import CLASSIFIERS
from baleen_trainer.features.cache import FeatureCache
from baleen_trainer.features.cluster import add_scheduler_argument, workers
from baleen_trainer.features.examples import Example, fingerprint, in_order
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import SourceReader, gather, tell, tell_skipped
from baleen_trainer.features.marks import warn_of_marks
from baleen_trainer.learning import plans, retraining
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.misfiled import refuse_junk_as_ham, where_spam_may_be
from baleen_trainer.learning.pipeline import Options, Trained, train
from baleen_trainer.learning.promotion import are_swapped, judge
from baleen_trainer.learning.seeding import seed_memory
from baleen_trainer.learning.summary import summarize, what_ham_lacks
from baleen_trainer.learning.tables import check_recipe, read_tables, train_on_table
from baleen_trainer.optimizers import OPTIMIZERS
from baleen_trainer.recipes.catalogue import NO_SEARCH, RECIPES, compose
from baleen_trainer.site.access import Site
from baleen_trainer.site.options import add_site_arguments, readable_settings, site_settings
from baleen_trainer.site.reports import as_mail
from baleen_trainer.site.sources import with_accounts
from baleen_trainer.site.stage import stage_of
from baleen_trainer.sources.imap import logins
from baleen_trainer.sources.imap.options import Store, accounts_for_timers
from baleen_trainer.sources.mail import Mail
from baleen_trainer.sources.sources import read_store
from baleen_trainer.sources.special_use import ask_dovecot

NO_MAIL_YET = (
    "There is no mail to learn from yet, so the model stays as it is. The nightly `baleen retrain` "
    "will look here again, and learns when there is some."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    store = arguments.add_source_arguments(parser, tables=True)
    add = parser.add_argument
    add("--out", type=Path, metavar="MODEL", help="write it here, not as the site's current model")
    add("--recipe", choices=RECIPES, default="default", metavar="NAME", help="one of %(choices)s")
    add("--force", action="store_true", help="replace the current model even with a worse one")
    arguments.add_training_arguments(parser, None)
    add(
        "--max-reject-fp",
        type=arguments.budget,
        default=Options.max_reject_fp,
        metavar="RATE",
        help="the false-positive budget for rejecting (default: %(default)s)",
    )
    add(
        "--phishing",
        type=store,
        action="append",
        default=[],
        metavar="PATH",
        help="train a second model, which tells this mail from the --spam",
    )
    arguments.add_report_arguments(parser)
    add_scheduler_argument(parser)
    add_site_arguments(parser)
    add = parser.add_argument_group("parts to use in place of the recipe's").add_argument
    add("--groups", type=_groups, default=(), metavar="A,B", help=f"of {', '.join(GROUPS)}")
    add("--optimizer", choices=[*OPTIMIZERS, NO_SEARCH], metavar="NAME", help="one of %(choices)s")
    add("--classifier", choices=CLASSIFIERS, metavar="NAME", help="one of %(choices)s")


def run(args: argparse.Namespace) -> int:
    settings = site_settings(args)
    store = ModelStore(settings.state_dir)
    reader = SourceReader(_sources(args), lambda: settings)
    _check_options(args)
    _check_paths(reader.sources)
    _check_state(args, reader)
    options = Options(
        recipe=compose(args.recipe, args.groups, args.optimizer, args.classifier),
        seed=args.seed,
        max_fp=_budget(args, settings),
        max_reject_fp=args.max_reject_fp,
        labels=("spam", "phishing") if args.phishing else VERDICT_LABELS,
        recorded={"optimizer": args.optimizer, "estimator": args.classifier},
        tell=tell,
    )
    options.recipe.classifier(args.seed)  # A missing extra is named before the mail is read.
    plan = Plan.of_groups(options.recipe.groups, options.recipe.keywords)
    goes_live = not args.out or args.out.absolute() == store.current_path.absolute()
    current = store.load_in_use() if goes_live else None
    examples: list[Example] = []
    cache = FeatureCache(settings.state_dir)
    with workers(args.scheduler):
        if args.table:
            trained = train_on_table(read_tables(args.table), options)
        else:
            # The current model is compared on the same mail, so its columns are measured too.
            wide = plan.with_columns(current.manifest.columns) if current else plan
            cache.start(wide)
            examples, mark = _examples(reader, args, cache, with_reports=goes_live)
            sources = _with_special_use(reader.sources)
            if not (examples or args.out or reader.skipped or _has_sources(store)):
                store.await_mail(sources)
                logins.note(settings.state_dir, accounts_for_timers(args))
                print(NO_MAIL_YET)
                return 0
            options = replace(options, offered=plan.columns)
            trained = train(examples, wide, options.with_sources(sources, reader.sizes, mark))
            plan = wide
    print("\n".join(map(printable, _summary_lines(trained, args, reader, examples, plan))))
    if args.report:
        _write_report(trained, args, reader)
    if current and examples and not args.force:
        _refuse_a_worse_model(current.for_budget(settings.max_fp), trained, examples, plan)
    # The setting `max_fp` is not stored with the site's model, so deleting it takes it back.
    model = trained.model.for_budget(args.max_fp or Options.max_fp) if goes_live else trained.model
    print(printable(_store(model, None if goes_live else args.out, settings)))
    if goes_live:
        logins.note(settings.state_dir, accounts_for_timers(args))
    if not args.out:
        plans.fill_cache(cache, trained.model.manifest)
        _seed(trained.model, examples, settings)
    return 0


def _sources(args: argparse.Namespace) -> tuple[Source, ...]:
    """What the options name. The site's own model also learns the accounts in the settings."""
    accounts = () if args.out else readable_settings(args).imap
    if not accounts or any(getattr(args, kind) for kind in (*get_args(SourceKind), "table")):
        return with_accounts(arguments.sources_of(args), accounts)
    return with_accounts((), accounts) or arguments.sources_of(args)


def _with_special_use(sources: Sequence[Source]) -> tuple[Source, ...]:
    """Note this host's flagged folders with each source on disk. A server tells its own."""
    flagged = ask_dovecot()
    return tuple(s if is_url(s.path) else Source(s.kind, s.path, flagged) for s in sources)


def _summary_lines(
    trained: Trained,
    args: argparse.Namespace,
    reader: SourceReader,
    examples: Sequence[Example],
    plan: Plan,
) -> list[str]:
    """How the model did, and what would make it better."""
    manifest, budget = trained.model.manifest, reader.settings().max_fp
    lines = [*summarize(trained), *warn_of_marks(reader.samples)]
    lines += [] if args.phishing else what_ham_lacks(examples, plan)
    if manifest.young and not args.phishing:
        if args.mailboxes and manifest.spam < tuning.ENOUGH_SPAM:
            lines.append(where_spam_may_be(reader))
        lines.append(f"What would help: {stage_of(manifest).advice}.")
    if budget not in (None, manifest.max_fp):
        lines.append(f"The daemon keeps to the `max_fp` of its settings, {budget:g}.")
    return lines


def _refuse_a_worse_model(
    current: Model, trained: Trained, examples: Sequence[Example], plan: Plan
) -> None:
    if are_swapped(current, examples, plan):
        raise BaleenError(
            f"model {current.manifest.id} stays, as it finds your ham more like spam than your "
            "spam. Are --ham and --spam swapped? If not, replace the model with --force"
        )
    if current.manifest.origin != "site":
        return  # The new model is the starter, corrected; and with other recipes, it was asked for.
    decision = judge(current, trained, examples, plan)
    if decision.objection:
        raise BaleenError(
            f"model {current.manifest.id} stays, as the new one is worse: {decision} Check the "
            "paths, write it elsewhere with --out, or replace the current one with --force"
        )


def _budget(args: argparse.Namespace, settings: Settings) -> float:
    return float(args.max_fp or settings.max_fp or Options.max_fp)


def _has_sources(store: ModelStore) -> bool:
    current = store.current()
    return current is not None and bool(current.manifest.sources)


def _groups(text: str) -> tuple[str, ...]:
    if unknown := [name for name in text.split(",") if name not in GROUPS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(GROUPS)}")
    return tuple(group for group in GROUPS if group in text.split(","))


def _check_options(args: argparse.Namespace) -> None:
    if args.phishing and (args.ham or args.mailboxes or args.index or args.table):
        raise BaleenError("--phishing goes with --spam alone")
    if (args.phishing or args.table) and not args.out:
        raise BaleenError("a model of a table or of phishing needs --out")
    if args.table and args.groups:
        raise BaleenError("--groups chooses among the columns of mail; a table has its own")
    if args.table:
        check_recipe(RECIPES[args.recipe])
    arguments.check_outputs(args, args.out, args.report)


def _check_paths(sources: Sequence[Source]) -> None:
    """Refuse a source that isn't named in UTF-8, since the model stores its sources as text."""
    for source in sources:
        try:
            source.path.encode()
        except UnicodeEncodeError:
            raise BaleenError(f"{source.path} is not named in UTF-8; name a link to it") from None


def _check_state(args: argparse.Namespace, reader: SourceReader) -> None:
    if not args.out:
        _check_store(reader.settings().state_dir)
    elif args.state_dir and any(is_url(source.path) for source in reader.sources):
        prepare(args.state_dir)  # for the copies of the mail


def _check_store(state_dir: Path) -> None:
    with contextlib.suppress(PermissionError):
        prepare(state_dir)
    if not os.access(state_dir, os.W_OK):
        raise BaleenError(
            f"cannot write to {state_dir}; run this as root or as the daemon's user, or use --out"
        )
    if pinned := ModelStore(state_dir).pinned:
        raise BaleenError(f"model {pinned} is pinned; `baleen models unpin`, or use --out")


def _examples(
    reader: SourceReader,
    args: argparse.Namespace,
    cache: FeatureCache,
    *,
    with_reports: bool,
) -> tuple[list[Example], str]:
    """Read the mail, filling `cache`. Return the examples to learn, and their fingerprint."""
    settings, plan = reader.settings(), cache.plan
    if args.phishing:  # Baleen's own verdict says nothing about the kind of spam.
        read = gather(_kinds(reader, args.phishing), plan)
        distinct = {e.features.identity: retraining.without_verdict(e) for e in read}
        return in_order(distinct.values()), ""
    read, reported, now = gather(reader.mail(), plan, cache), [], time.time()
    if (with_reports or args.state_dir) and settings.state_dir.is_dir():
        with contextlib.closing(Site(settings.state_dir, settings.ledger)) as site:
            site.catch_up()
            reported = gather(as_mail(site.reported_mail(), settings), plan, cache)
    examples = choose(read, reported, now, _budget(args, settings))
    refuse_junk_as_ham(examples, plan, reader)
    tell(f"Read {len(read):,} messages" + f" and {len(reported):,} reports" * bool(reported))
    if left_out := len(read) + len(reported) - len(examples):
        tell(f"Left out {left_out:,}: copies, and mail whose label teaches nothing")
    return examples, fingerprint(read, reported, now)


def _kinds(reader: SourceReader, phishing: list[Store]) -> Iterator[Mail]:
    """Yield the mail for a model of kinds, in which phishing is the positive class."""
    yield from (replace(mail, spam=False) for mail in reader.mail())
    for path in phishing:
        yield from (
            replace(mail, spam=True) for mail in read_store(path, tell_skipped, reader.settings)
        )


def _store(model: Model, out: Path | None, settings: Settings) -> str:
    """Write the model to `out`, or make it the site's current one. Return a line to print."""
    store = ModelStore(settings.state_dir)
    if out:
        model.save(out)
        if model.foreign_columns:
            return f"Wrote {out}. It can't be served: its columns can't be computed from mail."
        return f"Wrote {out}."
    store.promote(model, "trained")
    if settings.model not in (None, store.current_path):
        return f"Wrote {store.current_path}, but the settings name {settings.model} instead."
    return f"Wrote {store.current_path}. A running daemon takes it up by itself."


def _seed(model: Model, examples: Sequence[Example], settings: Settings) -> None:
    """Tell memory about the senders of this mail. If that fails, a retraining does it later."""
    try:
        with contextlib.closing(Site(settings.state_dir, settings.ledger)) as site:
            said = seed_memory(site, settings, model.manifest.sources, examples, anew=True)
    except BaleenError as error:
        said = f"Memory will learn from this mail at the next retraining: {error}"
    if said:
        tell(said)


def _write_report(trained: Trained, args: argparse.Namespace, reader: SourceReader) -> None:
    from baleen_trainer.page import write_report  # matplotlib takes a while to import

    manifest, sources = trained.model.manifest, trained.judged_sources
    write_report(
        args.report,
        title=f"Model {manifest.id} on held-out mail",
        scores=trained.judged_scores,
        labels=trained.judged_labels,
        sources=sources,
        reject_score=manifest.reject_score,
        columns=manifest.columns,
        searched=manifest.searched,
        history=manifest.convergence,
        subjects=reader.subjects_of(sources) if args.show_subjects else None,
    )
    print(printable(f"Wrote {args.report}."))
