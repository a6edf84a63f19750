"""Warning of an action or a score in the settings that won't do what it seems to."""

from collections.abc import Iterator

from baleen_core.model.manifest import SPAM_SCORE, Manifest
from baleen_core.settings import Settings
from baleen_core.settings.in_force import InForce, Recipients
from baleen_trainer.admin.doctor.findings import Finding, ok, warning
from baleen_trainer.site.describe import action_in_words, holdout_rates


def check(settings: Settings, manifest: Manifest) -> Iterator[Finding]:
    everyone = Recipients(settings).distinct()
    site = everyone[""]
    yield ok(action_in_words(site, manifest))
    told = set()
    for to, own in everyone.items():
        for text, mend in (*_too_low(own, manifest), *_rejecting(own, manifest)):
            if text not in told:  # Recipients inherit the site's faults.
                told.add(text)
                yield warning(f"for {to}, {text}" if to else text, mend)
    actions = {own.chosen_action for own in everyone.values()}
    if (
        site.reject_score is not None
        and site.chosen_action != "observe"
        and "reject" not in actions
    ):
        yield warning(
            f'`reject_score` has no effect with action = "{site.chosen_action}"',
            'set action = "reject", or remove `reject_score`',
        )
    if settings.block.withhold and actions == {"tag"}:
        yield warning(
            "`block.withhold` has no effect while spam is only tagged",
            'set action = "reject" or "quarantine"',
        )


def _too_low(own: InForce, manifest: Manifest) -> Iterator[tuple[str, str]]:
    if own.spam_score < SPAM_SCORE:
        text = f"`spam_score` is {own.spam_score:g}, and the model keeps to its budget only from 5"
        wrong, _ = holdout_rates(manifest, own.spam_score)
        if wrong.total:
            text += f"; at {own.spam_score:g} it flags {wrong.value:.2%} of held-out wanted mail"
        yield text, "remove `spam_score`. To catch more at a known cost, raise `max_fp`"


def _rejecting(own: InForce, manifest: Manifest) -> Iterator[tuple[str, str]]:
    if own.chosen_action != "reject":
        return
    supported = manifest.reject_score
    score = own.rejects_from(manifest.may_reject, supported)
    if not manifest.may_reject:
        yield (
            "spam is tagged, not rejected: only a model trained on this site's mail may reject",
            "see in `baleen status` what would help the model",
        )
    elif score is None:
        yield (
            f"spam is tagged, not rejected: model {manifest.id} has no reject score",
            "wait until it has learned enough wanted mail, or set `reject_score` yourself",
        )
    elif score < (supported or SPAM_SCORE):
        yield (
            f"mail is rejected from a score of {score:g}, which the model's evidence doesn't "
            f"support below {supported or SPAM_SCORE:.1f}",
            "raise `reject_score`, or remove it. Rejected mail can't be rescued",
        )
