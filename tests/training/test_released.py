"""A model that was stored by a released Baleen keeps opening, and keeps its scores.

`format-1.model` was trained on `samples` with every group of columns and no mask. Never write it
again: if this fails, a column has changed its meaning, and needs a new version.
"""

from pathlib import Path

import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.message import parse
from baleen_core.model import Model
from tests import samples
from tests.training.test_columns import PHISH

ROUTE = b"Received: from out.example.net (x [203.0.113.4]) by mx.example.test id 1; 2 Jun 2025\n"
MESSAGES = [
    samples.ham(1, headers="List-Id: <team.example.org>\n"),
    ROUTE * 2 + samples.spam(1),
    PHISH,
    samples.message(
        "=?utf-8?q?Gr=C3=BC=C3=9Fe?=", "FR\u0415E 优惠 $1,000! http://a.example/ " * 300
    ),
]
SCORES = [-1.84116441, 6.81180849, 8.5606888, 1.35028686]
ROW_SUMS = [72539.20647872, 137570.85156373, 5313.15271489, 304947.24403878]


def test_format_1():
    model = Model.load(Path(__file__).with_name("format-1.model"))
    assert [model.score(parse(raw)) for raw in MESSAGES] == pytest.approx(SCORES, abs=1e-6)
    sums = [model.row(Analysis(parse(raw))).sum() for raw in MESSAGES]
    assert sums == pytest.approx(ROW_SUMS, abs=1e-6)
