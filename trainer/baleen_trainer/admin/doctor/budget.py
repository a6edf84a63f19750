"""Checking the reported and audited false-positive rates against the budget."""

import contextlib
import os
from collections.abc import Iterator

from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_core.store.ledger.counts import Estimate
from baleen_core.store.ledger.queue import POLICY
from baleen_trainer.admin.doctor.findings import Finding, ok, problem, skipped, warning
from baleen_trainer.admin.doctor.model import model_path
from baleen_trainer.site.access import Site, has_ledger

MEND = (
    "see in `baleen status` which model erred; then run `baleen retrain` or "
    "`baleen models rollback`, or lower `max_fp`"
)


def check(settings: Settings) -> Iterator[Finding]:
    if not has_ledger(settings.state_dir, settings.ledger):
        yield skipped("there is no ledger yet")
        return
    if os.geteuid() not in (0, settings.state_dir.stat().st_uid):
        yield skipped("only root and the daemon's user can read the ledger")
        return
    manifest = Model.load(model_path(settings)).for_budget(settings.max_fp).manifest
    with contextlib.closing(Site(settings.state_dir, settings.ledger)) as site:
        site.catch_up()
        window = site.window()
    found = []
    models = window.models if len(window.models) > 1 else {}  # One model's rates are the site's.
    for model, counts in [("", window.total), *models.items()]:
        scope = {"": "all mail", POLICY: "listed mail"}.get(model, f"model {model}'s mail")
        for source, rate in (
            ("reported", Estimate.of(window.reported_false_positives(counts))),
            ("audited", counts.audited_false_positives()),
        ):
            if not rate.is_over(manifest.max_fp):
                continue
            text = f"{source} false positives on {scope} are {rate.value:.2%}"
            text += f", over the budget of {manifest.max_fp:.2%}"
            if model in ("", manifest.id):
                found.append(problem(text, MEND))
            elif model == POLICY:
                found.append(warning(text, "see that no `block` entry covers wanted mail"))
            else:
                found.append(warning(text, "it no longer serves, so don't roll back to it"))
    yield from found or [ok(f"no false-positive rate is over the budget of {manifest.max_fp:.2%}")]
