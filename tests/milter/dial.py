"""Real models whose score a test can choose: it is the message's longest run of capitals."""

import numpy as np

from baleen_core import columns
from baleen_core.columns.groups import memory
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.manifest import SPAM_SCORE, Manifest
from baleen_core.model.model import Model


def dial_model(path, weight=1.0, **manifest):
    fields = {
        "features": columns.VERSION,
        "recipe": "default",
        "seed": 0,
        "columns": ("capital_run_length_longest",),
        "classifier": Linear.kind,
        "threshold": SPAM_SCORE,
        "points": dict.fromkeys(memory.COLUMNS, 0.0),
        "max_fp": 0.002,
        "max_reject_fp": 0.0001,
        "no_reject_reason": "it has seen too little ham",
    }
    model = Model(Manifest(**fields | manifest), Linear(np.array([weight]), 0.0), {}, np.zeros(1))
    model.save(path)
    return model.manifest.id


def scoring(score, fields=b"", author=b"ann@example.org"):
    """A message that gets this whole score, from 1 up. `fields` go on top of its header."""
    return fields + (
        b"From: %b\nTo: user@example.test\nSubject: a note\nMessage-ID: <1@example.org>\n"
        b"Date: Mon, 5 Jan 2026 10:00:00 +0000\n\nplease read %b today\n" % (author, b"Z" * score)
    )


HAM = scoring(2)
SPAM = scoring(7)
BLATANT = scoring(30)
FORGED = b"X-Spam-Flag: YES\nx-spam-flag: yes\nX-SPAM-FLAG: Yes\nX-Spam: Yes\nX-Baleen-Id: 1\n"
