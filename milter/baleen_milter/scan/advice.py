"""Warnings about valid settings that won't do what the administrator is likely to expect."""

from baleen_core.model.manifest import Manifest
from baleen_core.settings import Settings
from baleen_milter.scan.policy import Policy
from baleen_milter.scan.scanner import reject_support


def warnings_for(settings: Settings, manifest: Manifest) -> list[str]:
    warnings = []
    if manifest.origin == "starter":
        warnings.append(
            "the starter model catches only blatant spam; train on this site's mail with "
            "`baleen train --mailboxes DIR`"
        )
    support = reject_support(manifest)
    if Policy(settings, support).lacks_reject_score():
        if support.permitted:
            why = f"{manifest.no_reject_reason.rstrip('.')}; `reject_score` sets one outright"
        else:
            why = "only a model trained on this site's own mail may reject"
        warnings.append(f"spam is tagged, not rejected, with model {manifest.id}: {why}")
    if not (settings.authserv_id and settings.gate_socket):
        if settings.allow.senders:
            warnings.append("`allow.senders` has no effect without `authserv_id` and `gate_socket`")
        elif settings.authserv_id:
            warnings.append("Authentication-Results are ignored without `gate_socket`")
    return warnings
