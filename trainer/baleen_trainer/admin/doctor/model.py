"""Checking that the model loads, is the site's own, is recent, and suits the settings."""

import contextlib
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from baleen_core.days import DAY_SECONDS
from baleen_core.errors import BaleenError
from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_core.store.models import ModelStore
from baleen_trainer.admin.doctor import host, thresholds
from baleen_trainer.admin.doctor.findings import Finding, ok, problem, warning
from baleen_trainer.site.sources import site_sources
from baleen_trainer.site.stage import TRAIN, stage_of

STALE_DAYS = 30


def model_path(settings: Settings) -> Path:
    return settings.model or ModelStore(settings.state_dir).in_use()


def check(settings: Settings) -> Iterator[Finding]:
    path = model_path(settings)
    train = TRAIN
    if settings.model:
        train += f" --out {shlex.quote(str(settings.model))}"
    try:
        manifest = Model.load(path).for_budget(settings.max_fp).manifest
    except BaleenError as error:
        yield problem(str(error), f"go back with `baleen models rollback`, or train anew: {train}")
        return
    days = int((time.time() - path.stat().st_mtime) / DAY_SECONDS)
    stage = stage_of(manifest)
    with contextlib.suppress(BaleenError, OSError):  # The store may be closed to this account.
        stage = stage_of(manifest, site_sources(settings))
    if stage.name != "trained":
        text = f"model {manifest.id} is at the {stage.name} stage. {stage.text}"
        yield warning(text, stage.advice.replace(TRAIN, train))
    elif days > STALE_DAYS:
        yield warning(
            f"model {manifest.id} is {days} days old",
            "run `baleen retrain`, which says why if it keeps the old model, and "
            "`systemctl enable --now baleen-retrain.timer`",
        )
    else:
        yield ok(f"model {manifest.id} is trained, and {days} days old; {stage.advice}")
    yield from thresholds.check(settings, manifest)
    yield from _readable(path, settings.state_dir)


def _readable(path: Path, state_dir: Path) -> Iterator[Finding]:
    """Check that the daemon's user, taken to be the state directory's owner, can read the model."""
    if not (host.is_root() and state_dir.exists()):
        return
    daemon = host.Account(state_dir.stat().st_uid)
    if obstacle := daemon.obstacle(path, "r"):
        quoted = shlex.quote(str(path))
        yield problem(
            f"user {daemon.name} can't read the model, because of {host.described(obstacle)}",
            f"chown {daemon.name} {quoted}"
            if obstacle == path.resolve()
            else f"move {quoted} into {state_dir}",
        )
