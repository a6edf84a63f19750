"""The folders that this host's Dovecot flags as Junk, Trash, Sent or Drafts (RFC 6154).

Dovecot keeps these flags in its settings, and nowhere in the store, so we ask `doveconf`.
"""

import re
import shutil
import subprocess

from baleen_core.store.folder_roles import SpecialUse

TIMEOUT_SECONDS = 20
_FLAGGED = re.compile(
    r'^\s*mailbox "?(.+?)"? \{\n[^{}]*?special_use = [^\n]*?\\(Junk|Trash|Sent|Drafts)\b',
    re.MULTILINE | re.IGNORECASE,
)


def ask_dovecot() -> SpecialUse:
    """The folders that Dovecot flags: none if it is missing, or its settings are closed to us."""
    if not (doveconf := shutil.which("doveconf")):
        return ()
    try:
        done = subprocess.run([doveconf, "-n"], capture_output=True, timeout=TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ()
    return tuple(_FLAGGED.findall(done.stdout.decode(errors="replace")))
