"""Learn from the site's mailboxes and from reports, and promote the result if it passes.

Keeping the current model after a comparison is a success. A source that can't be read is an error.
"""

import argparse
import errno
import os
import time

from baleen_core.errors import BaleenError
from baleen_core.model.manifest import Manifest
from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_core.terminal import printable
from baleen_trainer.features.cache import FeatureCache
from baleen_trainer.features.cluster import add_scheduler_argument, workers
from baleen_trainer.features.examples import fingerprint
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import Reading, SourceReader, gather, tell
from baleen_trainer.learning import plans
from baleen_trainer.site.access import Site, open_site
from baleen_trainer.site.describe import served_instead
from baleen_trainer.site.missing_mail import check_most_is_left
from baleen_trainer.site.options import add_site_arguments
from baleen_trainer.site.reports import as_mail
from baleen_trainer.site.sources import settings_with_logins, site_sources
from baleen_trainer.sources.imap import copies
from baleen_trainer.sources.imap.options import add_account_arguments

# A source with less than this share of the mail that it had is taken to be missing, not tidied.
MIN_SHARE_LEFT = 0.1
_UNREADABLE = tuple(map(os.strerror, (errno.EACCES, errno.EPERM, errno.EIO, errno.ESTALE)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--search", action="store_true", help="search for a new mask too")
    add_account_arguments(parser)
    add_scheduler_argument(parser)
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = settings_with_logins(args)
    with open_site(settings.state_dir, settings.ledger) as site, workers(args.scheduler):
        current = site.models.load_in_use()
        if current.manifest.origin == "table":
            raise BaleenError("the current model is of a table; run `baleen train` on mail first")
        if pinned := site.models.pinned:
            copies.expire(settings.state_dir)
            outcome = f"Not promoted: model {pinned} is pinned; `baleen models unpin` ends that."
        else:
            outcome = _retrain(current, site, settings, search=args.search)
    lines = [outcome, *served_instead(settings.model, site.models.current_path)]
    print("\n".join(map(printable, lines)))
    return 0


def _retrain(current: Model, site: Site, settings: Settings, *, search: bool) -> str:
    """Look whether there is anything new, which the cache makes quick, and only then fit."""
    manifest, cache = current.for_budget(settings.max_fp).manifest, FeatureCache(settings.state_dir)
    if new := plans.new_groups(manifest):
        tell(f"This release has new columns ({', '.join(new)}), so the mask is searched for again")
    must_fit = search or bool(new)
    search = search or plans.is_search_due(manifest)
    can_use_cache = cache.load(plans.plan_for(manifest, search=False)) and not must_fit
    plan = plans.plan_for(manifest, search=search and not can_use_cache)
    mail = _read(site, settings, manifest, plan, cache)
    attempt = f"{manifest.id} {manifest.max_fp} {mail.fingerprint}"
    if not must_fit and (mail.fingerprint == manifest.fingerprint or attempt == cache.tried):
        return f"Not promoted: there was nothing new to learn, so {manifest.id} stays."
    if (plan := plans.plan_for(manifest, search=search)) != mail.plan:
        mail = _read(site, settings, manifest, plan, cache)
    from baleen_trainer.learning.succession import learn_successor  # with scikit-learn

    successor, outcome = learn_successor(current, mail, site, settings, search=search)
    cache.tried = attempt if mail.filed and not successor else ""
    plans.fill_cache(cache, successor.manifest if successor else manifest)
    return outcome


def _read(
    site: Site, settings: Settings, manifest: Manifest, plan: Plan, cache: FeatureCache
) -> Reading:
    reader = SourceReader(site_sources(settings), lambda: settings)
    cache.start(plan)
    try:
        filed = gather(reader.mail(), plan, cache)
        _check_sources(reader, manifest)
    except BaleenError as error:
        raise BaleenError(
            f"not promoted: {error}. Mend that, or name the sources anew with `baleen train`"
        ) from error
    finally:
        copies.expire(settings.state_dir)
    reported = gather(as_mail(site.reported_mail(), settings), plan, cache)
    plans.fill_cache(cache, manifest)
    check_most_is_left(reader.skipped, [one.spam for one in (*filed, *reported)], manifest)
    tell(f"Read {len(filed):,} messages and {len(reported):,} reports, {cache.hits:,} from cache")
    now = time.time()
    return Reading(plan, reader, filed, reported, now, fingerprint(filed, reported, now))


def _check_sources(reader: SourceReader, manifest: Manifest) -> None:
    """Raise BaleenError if a source can't be read, or has lost nearly all its mail.

    A model trained without part of the mail could pass the comparison, which lacks it too.
    """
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
