"""What each group of columns measures."""

import numpy as np
import pytest

from baleen_core import columns
from baleen_core.columns import hashing
from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups import spambase
from baleen_core.columns.weights import Passage
from baleen_core.message import parse
from baleen_trainer.selectors.budget import BudgetSelector

PHISH = b"""From: Bank <alerts@bank.example>
Reply-To: other@example.net
Message-ID: <1@mail.bank.example>
To: a@example.test, b@example.test
Authentication-Results: mx.example.test; dkim=pass header.d=bank.example
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/html

<a href="http://203.0.113.9/x">https://bank.example</a><a href="http://xn--bnk.example">go</a>
<form></form><img src=x>
--b
Content-Type: application/octet-stream; name="invoice.pdf.exe"

MZ
--b--
"""


def values(raw, names, authserv_id=None):
    analysis = Analysis(parse(raw), authserv_id)
    return [column(analysis) for column in columns.functions(names, {})]


def test_spambase_columns_follow_its_definitions():
    raw = b"Subject: FREE money\n\nGet free-CASH now!"  # 6 words, 29 characters
    names = ["word_freq_free", "char_freq_!", *spambase.NAMES[-3:]]
    assert len(spambase.NAMES) == 57
    assert values(raw, names) == pytest.approx([100 * 2 / 6, 100 / 29, 3, 4, 9])


def test_structure_columns():
    expected = dict.fromkeys(
        "reply_to_differs ip_hosts punycode_hosts misleading_links forms images".split(), 1
    )
    expected |= {"message_id_differs": 0, "recipients": 2, "executable_files": 1, "pdf_files": 0}
    assert values(PHISH, [f"structure:{name}" for name in expected]) == list(expected.values())


@pytest.mark.parametrize(("verifier", "passed"), [("mx.example.test", 1), ("mx.x", 0), (None, 0)])
def test_only_the_sites_verifier_is_believed(verifier, passed):
    assert values(PHISH, ["structure:dkim_pass"], verifier) == [passed]


def test_scripts_without_spaces_share_words():
    first, second = (set(hashing.words(text.encode())) for text in ("优惠发票", "代开发票"))
    assert len(first & second) == 2


def test_padding_does_not_dilute_the_passage():
    pitch, padding = b"claim your lottery prize", b" minutes of the meeting " * 200
    weights = np.zeros(1 << 16)
    weights[hashing.words(pitch) >> 16], weights[hashing.words(padding) >> 16] = 9, -9
    passage = Passage.rounded(weights, np.abs(weights), floor=1, power=1)
    alone, padded, repeated, none = (
        passage.score(hashing.with_pairs(hashing.words(text)))
        for text in (pitch, padding + pitch + padding, (pitch + b" ") * 50, padding)
    )
    assert alone == padded == repeated > none == 0


def test_the_default_search_finds_planted_columns_among_noise():
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.4
    names = ["evidence:text", *spambase.NAMES]
    rows = rng.normal(size=(len(labels), len(names)))
    planted = [0, 7, 21, 40]
    rows[:, planted] += 1.5 * labels[:, np.newaxis]
    mask = BudgetSelector("woa", 0).fit(rows, labels, names).get_support()
    assert np.flatnonzero(mask).tolist() == planted
