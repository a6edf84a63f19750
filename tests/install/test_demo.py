"""The demo shows verdicts and metrics, with its private servers and without."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rigs import packages

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("route", ["a private Postfix", "the milter protocol"])
def test_demo(route, tmp_path):
    environment = dict(os.environ)
    if "Postfix" in route:
        packages.find("postfix", root=True)
        packages.find("unbound")
    else:
        environment["BALEEN_RIGS"] = str(tmp_path)
    command = [sys.executable, "-m", "demo"]
    shown = subprocess.check_output(command, cwd=CHECKOUT, env=environment, text=True)
    assert route in shown
    assert shown.count("X-Spam-Status: ") == len(list(CHECKOUT.glob("demo/mail/*.eml"))) + 1
    assert "reason=blocked-attachment" in shown and "reason=rescued" in shown
    assert ("reason=forged-domain" if "Postfix" in route else "DNS is off") in shown
    assert 'baleen_messages_total{action="tag",verdict="spam"}' in shown
    assert 'baleen_messages_total{action="accept",verdict="ham"}' in shown
