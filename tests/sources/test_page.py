"""The HTML pages."""

import math
import re
from html.parser import HTMLParser

import pytest

from baleen_core.errors import BaleenError
from baleen_trainer.page import write_replay, write_report

HOSTILE = '</td><script src="//evil.example/x"></script>\u202e\udc80'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.words = [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = re.sub(r"\s+", " ", " ".join(self.words))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.words.append(data)


def report(path, **changes):
    arguments = {
        "title": "Held-out mail",
        "scores": [-3, 0, 5.0, 9, 4.9, -8, 12, 30],
        "labels": [False] * 4 + [True] * 4,
        "sources": [f"message-{n}" for n in range(8)],
        "reject_score": 11.0,
        "columns": ["evidence:text"],
        "searched": ["evidence:text", "keyword:free"],
        "history": [0.3, 0.2, 0.2],
        "subjects": None,
    }
    write_report(path, **arguments | changes)
    return Page(path)


def test_the_report_leads_with_what_each_threshold_would_do(tmp_path):
    text = report(tmp_path / "r.html").text
    for row in (
        "Threshold Wanted mail flagged Spam caught 2.0 50.00% 2 of 4 75.00% 3 of 4",
        "5.0 The default 50.00% 2 of 4 50.00% 2 of 4 6.0 25.00% 1 of 4 50.00% 2 of 4",
        "reject score 0.00% 0 of 4 50.00% 2 of 4 15.0 0.00% 0 of 4 25.00% 1 of 4",
    ):
        assert row in text
    order = ["What each threshold", "Worst mistakes", "Spam missed", "The mask", "The search"]
    assert sorted(order, key=text.index) == order


def test_a_reject_score_of_five_does_not_hide_the_default(tmp_path):
    text = report(tmp_path / "r.html", reject_score=5.0).text
    assert "5.0 The default" in text and "5.0 The model" in text


def test_the_report_shows_charts_the_mask_and_the_worst_mistakes_first(tmp_path):
    page = report(tmp_path / "r.html")
    assert "Tag at 5.0 Reject at 11.0" in page.text
    assert "uses 1 of 2 columns. evidence:text 1 left out keyword:free" in page.text
    assert re.findall(r"message-(\d)", page.text) == ["3", "2", "5", "4"]
    assert page.tags.count("svg") == 3
    assert "Subject" not in page.text


def test_the_report_is_private_and_self_contained_whatever_mail_says(tmp_path):
    hostile = {"sources": [HOSTILE] * 8, "subjects": [HOSTILE] * 8, "columns": [HOSTILE]}
    page = report(tmp_path / "r.html", title=HOSTILE, **hostile)
    assert r'<script src="//evil.example/x"></script>\u202e\udc80' in page.text
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    assert (tmp_path / "r.html").stat().st_mode & 0o777 == 0o600


def test_a_report_on_one_class_claims_no_rate_for_the_other(tmp_path):
    page = report(tmp_path / "r.html", labels=[False] * 8, reject_score=None, history=[])
    assert "5.0 The default 50.00% 4 of 8 No data" in page.text
    assert page.tags.count("svg") == 1


def test_the_replay_page_ends_with_each_rate(tmp_path):
    rates = {"true_rate": [0, 0.001], "reported_rate": [math.nan] * 2, "frozen_rate": [0, 0.04]}
    write_replay(tmp_path / "r.html", times=[50, 100], budget=0.002, retrains=[50], **rates)
    page = Page(tmp_path / "r.html")
    for figure in ("True 0.10%", "Reported No data", "Never retrained 4.00%", "Budget 0.20%"):
        assert figure in page.text
    assert page.tags.count("svg") == 1


def test_a_page_that_cannot_be_written_is_an_error(tmp_path):
    with pytest.raises(BaleenError, match=r"cannot write .*r\.html"):
        report(tmp_path / "missing/r.html")
