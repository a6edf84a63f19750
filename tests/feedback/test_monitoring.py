"""The shipped rules under promtool, the retraining unit under systemd, and the metrics page."""

import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from rigs import packages
from rigs.daemon import Daemon
from tests.feedback.scene import eventually, letter, send

ROOT = Path(__file__).parents[2]
RULES = ROOT / "conf/prometheus/baleen.rules.yml"
RULE_TESTS = Path(__file__).with_name("rules.test.yml")


def promtool(*arguments):
    tree = packages.find("prometheus")
    command = [tree.program("promtool"), *arguments]
    done = subprocess.run(command, env=tree.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_scrape_settings_are_valid():
    promtool("check", "config", RULES.with_name("prometheus.yml"))


def test_the_rules_pass_their_tests():
    promtool("test", "rules", RULE_TESTS)


def test_every_alert_is_tested_and_documented():
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", RULE_TESTS.read_text()))
    assert alerts == set(re.findall(r"`(Baleen\w+)`", (ROOT / "docs/metrics.md").read_text()))


def test_the_docs_and_the_rules_name_the_series_that_the_daemon_has(scene):
    with Daemon(state_dir=scene.state_dir) as daemon:
        send(daemon, letter("lunch"))
        eventually(lambda: daemon.metric("baleen_window_messages", kind="passed"))
        families = list(text_string_to_metric_families(daemon.metrics_text()))
    suffix = re.compile(r"_(total|bucket|lower|upper)$")
    served = {suffix.sub("", family.name) for family in families}

    def named_in(path):
        names = re.findall(r"(?<![:\w])baleen_\w+", path.read_text())
        return {suffix.sub("", name) for name in names}

    assert named_in(ROOT / "docs/metrics.md") == served
    assert named_in(RULES) <= served


def test_retraining_can_read_mail_and_write_only_its_state():
    unit = (ROOT / "systemd/baleen-retrain.service").read_text()
    settings = dict(re.findall(r"^(\w+)=(.*)$", unit, re.MULTILINE))
    assert settings["User"] == "baleen"
    assert settings["CapabilityBoundingSet"] == "CAP_DAC_READ_SEARCH"
    assert (settings["ProtectSystem"], settings["ProtectHome"]) == ("strict", "read-only")
    assert "ReadWritePaths" not in settings
