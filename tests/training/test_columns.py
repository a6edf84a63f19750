"""What each group of columns measures."""

import numpy as np
import pytest

from baleen_core import columns
from baleen_core.columns import hashing
from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups import spambase
from baleen_core.columns.weights import Evidence
from baleen_core.message import parse
from baleen_core.sender.facts import Check, Facts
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


def values(raw, names, facts=None):
    analysis = Analysis(parse(raw), facts)
    return [column(analysis) for column in columns.functions(names, {})]


def hashes(text):
    return np.frombuffer(hashing.words(text), np.uint32)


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


def test_only_the_facts_can_prove_a_sender():
    signed = Facts(checks=(Check("dkim", "bank.example", "pass"),))
    assert values(PHISH, ["structure:dkim_pass"], signed) == [1]
    assert values(PHISH, ["structure:dkim_pass"]) == [0]


def test_scripts_without_spaces_share_words():
    first, second = (set(hashes(text.encode())) for text in ("优惠发票", "代开发票"))
    assert len(first & second) == 3  # two characters, and their pair


def test_padding_does_not_dilute_the_passage():
    pitch, padding = b"claim your lottery prize", b" minutes of the meeting " * 200
    weights = np.zeros(1 << 16)
    weights[hashes(pitch) >> 16], weights[hashes(padding) >> 16] = 9, -9
    passage = Evidence.rounded(weights, np.abs(weights), np.ones(1 << 16, bool), floor=1, power=1)
    alone, padded, repeated, none = (
        passage.score_passage(hashing.words(text))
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
    mask = BudgetSelector(names=names, random_state=0).fit(rows, labels).get_support()
    assert np.flatnonzero(mask).tolist() == planted


@pytest.mark.parametrize(("column", "kept"), [("odd_date", True), ("plain_disagrees", False)])
def test_a_slight_gain_pays_for_a_cheap_column_but_not_for_a_dear_one(column, kept):
    rng = np.random.default_rng(0)
    labels = rng.random(4000) < 0.4
    rows = rng.normal(size=(len(labels), 2)) + np.outer(labels, [2, 0.5])
    selector = BudgetSelector(names=["evidence:text", f"structure:{column}"], random_state=0)
    assert selector.fit(rows, labels).get_support().tolist() == [True, kept]
