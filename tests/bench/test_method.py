"""The benchmark's own steps, since a slip in them would publish a wrong figure."""

from email import message_from_bytes, policy

import numpy as np
import pytest

from bench import disguises, streams
from bench.peers import curve, figures

PADDING = "minutes of the <annual> meeting"
PLAIN = b"Subject: s\nContent-Transfer-Encoding: base64\n\nYnV5IGNoZWFwIHBpbGxz\n"
HTML = b'Content-Type: text/html\n\n<body><a href="http://a.example">buy cheap pills</a></body>'


def shown(raw, *preference):
    message = message_from_bytes(raw, policy=policy.default)
    return message.get_body(preference or ("html", "plain")).get_content()


def test_peers_lose_only_the_from_line_and_earlier_verdicts():
    raw = b"From a Mon\nX-Spam-Status: Yes,\n\tscore=9\nTo: b\nx-bogosity: Spam\n\nX-Spam: text\n"
    assert streams.tidy(raw, enron=False) == b"To: b\n\nX-Spam: text\n"
    assert streams.tidy(b"Subject: a\r\nb\r\n", enron=True) == b"Subject: a\r\n\nb\r\n"


@pytest.mark.parametrize("raw", [PLAIN, HTML])
def test_padding_goes_where_it_is_meant_to(raw):
    before, after = (
        shown(pad(raw, PADDING)) for pad in (disguises.padded_before, disguises.padded_after)
    )
    assert before.index("minutes") < before.index("buy cheap pills")
    assert after.index("minutes") > after.index("buy cheap pills")
    hidden = shown(disguises.padded_unseen(disguises.HIDING["display"], raw, PADDING), "html")
    assert 'display:none">minutes of the &lt;annual&gt; meeting</div>' in hidden
    decoy = disguises.behind_a_plain_part(raw, PADDING)
    assert shown(decoy, "plain").strip() == PADDING
    assert "buy cheap pills" in shown(decoy, "html")


def test_look_alikes_leave_links_working():
    text = shown(disguises.in_look_alikes(HTML, ""))
    assert '<a href="http://a.example">' in text
    assert "cheap".translate(disguises.LOOK_ALIKES) in text and "cheap" not in text


def test_the_bootstrap_is_paired():
    random = np.random.default_rng(0)
    labels = np.arange(300) % 3 == 0
    scores = labels + random.normal(size=300)
    errors = figures.resampled_errors(labels, scores, seed=1)
    assert np.array_equal(errors, figures.resampled_errors(labels, np.exp(scores), seed=1))
    low, high = np.quantile(errors, [0.025, 0.975])
    assert low < figures.floored_error(labels, scores) < high


def test_the_curve_takes_the_newest_of_each_class_in_order():
    mail = [streams.Sample(str(number), number % 4 == 0) for number in range(12)]
    assert [sample.path for sample in curve.newest(mail, 2)] == ["4", "8", "10", "11"]
