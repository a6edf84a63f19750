"""Learn from the site's mailboxes and from reports, and promote the result if it passes.

Keeping the current model after a comparison is a success. A source that can't be read is an error.
"""

import argparse
import errno
import os
import time
from dataclasses import replace

from baleen_core.errors import BaleenError
from baleen_core.model.manifest import Manifest
from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_core.store.directory import as_owner
from baleen_core.terminal import printable
from baleen_trainer.features.cache import FeatureCache
from baleen_trainer.features.cluster import add_scheduler_argument, workers
from baleen_trainer.features.gathering import SourceReader, gather, tell
from baleen_trainer.features.marks import warn_of_marks
from baleen_trainer.learning import retraining
from baleen_trainer.learning.labels import choose, fingerprint
from baleen_trainer.learning.misfiled import refuse_junk_as_ham
from baleen_trainer.learning.pipeline import train
from baleen_trainer.learning.promotion import judge
from baleen_trainer.learning.seeding import seed_memory
from baleen_trainer.learning.summary import summarize
from baleen_trainer.site.access import Site, open_site
from baleen_trainer.site.describe import served_instead
from baleen_trainer.site.options import add_site_arguments, site_settings
from baleen_trainer.site.reports import as_mail
from baleen_trainer.site.stage import stage_of

# A source with less than this share of the mail that it had is taken to be missing, not tidied.
MIN_SHARE_LEFT = 0.1
_UNREADABLE = tuple(map(os.strerror, (errno.EACCES, errno.EPERM, errno.EIO, errno.ESTALE)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--search", action="store_true", help="search for a new mask too")
    add_scheduler_argument(parser)
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = site_settings(args)
    with open_site(settings.state_dir, settings.ledger) as site, workers(args.scheduler):
        current = site.models.load_in_use()
        if current.manifest.origin == "table":
            raise BaleenError("the current model is of a table; run `baleen train` on mail first")
        if pinned := site.models.pinned:
            outcome = f"Not promoted: model {pinned} is pinned; `baleen models unpin` ends that."
        else:
            outcome = _retrain(current, site, settings, search=args.search)
    lines = [outcome, *served_instead(settings.model, site.models.current_path)]
    print("\n".join(map(printable, lines)))
    return 0


def _retrain(
    current: Model,
    site: Site,
    settings: Settings,
    *,
    search: bool,
) -> str:
    store, reports = site.models, site.reported_mail()
    served = current.for_budget(settings.max_fp)
    manifest, asked = served.manifest, search
    if new := retraining.new_groups(manifest):
        tell(f"This release has new columns ({', '.join(new)}), so the mask is searched for again")
    search = asked or retraining.is_search_due(manifest)
    plan = retraining.plan_for(manifest, search=search)
    sources = manifest.sources or store.awaited
    reader, cache = (
        SourceReader(sources, lambda: settings),
        FeatureCache(store.state_dir, plan),
    )
    with as_owner(store.state_dir):
        cache.load()
    try:
        filed = gather(reader.mail(), plan, cache)
        _check_sources(reader, manifest)
    except BaleenError as error:
        raise BaleenError(
            f"not promoted: {error}. Mend that, or name the sources anew with `baleen train`"
        ) from error
    reported = gather(as_mail(reports, settings), plan, cache)
    with as_owner(store.state_dir):
        cache.save()
    tell(f"Read {len(filed):,} messages and {len(reported):,} reports, {cache.hits:,} from cache")

    now = time.time()
    mark = fingerprint(filed, reported, now)
    if mark == manifest.fingerprint and not (asked or new):
        return f"Not promoted: there was nothing new to learn, so {manifest.id} stays."
    refuse_junk_as_ham(choose(filed, reported, now), plan, reader)
    examples = choose(retraining.as_if_scanned(filed, served, plan), reported, now, manifest.max_fp)
    if not examples:
        advice = stage_of(manifest, sources).advice
        return f"Not promoted: nothing to learn from yet. To go on, {advice}."
    if seeded := seed_memory(site, settings, sources, examples, anew=False):
        tell(seeded)
    options = replace(retraining.options_for(manifest, search=search), tell=tell)
    successor = train(examples, plan, options.with_sources(sources, reader.sizes, mark))
    print("\n".join(map(printable, [*summarize(successor), *warn_of_marks(reader.samples)])))
    decision = judge(served, successor, examples, plan)
    if decision.objection:
        return f"Not promoted, so {manifest.id} stays: {decision}"
    if successor.model.manifest.id == manifest.id:
        return f"Not promoted: the search gave the same model, so {manifest.id} stays."
    if store.load_in_use().manifest.id != manifest.id:
        return "Not promoted: the current model was changed in the meantime."
    store.promote(successor.model, str(decision), current if manifest.origin == "starter" else None)
    return f"Promoted {successor.model.manifest.id} in place of {manifest.id}. {decision}"


def _check_sources(reader: SourceReader, manifest: Manifest) -> None:
    """A model trained without part of the mail could pass the comparison, which lacks it too."""
    # A source that gave no mail before, such as an empty mbox, may be skipped again.
    had = list(zip(manifest.sources, manifest.source_sizes, strict=False))
    paths = {source.path for source in manifest.sources}
    paths -= {source.path for source, then in had if not then}
    for name, reason in reader.skipped:
        if name in paths or any(cause in reason for cause in _UNREADABLE):
            raise BaleenError(f"cannot read {name}: {reason}")
    for (source, then), now in zip(had, reader.sizes, strict=False):
        if now < MIN_SHARE_LEFT * then:
            raise BaleenError(f"{source.path} has {now:,} messages, and had {then:,}")
