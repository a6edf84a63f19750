import re
import subprocess
from pathlib import Path

import msgspec
import pytest

from baleen_core import settings as module
from baleen_core.settings import Settings, SettingsError, load_settings
from baleen_core.settings.endpoints import HostPort, parse_host_port, parse_milter_socket
from rigs.daemon import PROGRAM
from scripts import reference
from tests.milter.driving import ROOT


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "baleen.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_settings(path)

    return load


def test_an_empty_file_gives_the_defaults(load):
    assert load("") == Settings()


def test_only_the_default_file_may_be_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "DEFAULT_PATH", tmp_path / "absent.toml")
    assert load_settings(None) == Settings()
    with pytest.raises(SettingsError, match=r"absent\.toml: No such file"):
        load_settings(tmp_path / "absent.toml")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("acton = 'tag'", "`acton`"),
        ("action = 'discard'", "`action`"),
        ("workers = 0", "`workers`"),
        ("workers = '2'", "`workers`"),
        ("spam_score = nan", "`spam_score`"),
        ("reject_score = 4", "`reject_score`"),
        ("model = 3", "`model`"),
        ("socket = 'inet:localhost:8891'", "`socket`"),
        ("socket = 'unix:/" + "x" * 200 + "'", "`socket`"),
        ("dns.servers = ['resolver.example.org:53']", "`servers`"),
        ("dns.lists = ['spamhaus']", "`lists`.*spamhaus-zen"),
        ("dns.lists = ['spamhaus-zen', 'zen.spamhaus.org']", "listed twice"),
        ("protected_names = ['Ann Lee']", "`protected_names`"),
        ("block.links = ['http://example.net/']", "`links`"),
        ("block.attachments = ['a b']", "`attachments`"),
        ('subject_tag = "a\\nBcc: b"', "`subject_tag`"),
        ("metrics = '9725'", "`metrics`"),
        ("authserv_id = 'mx; dkim=pass'", "`authserv_id`"),
        ("forwarders = ['192.0.2.1/24']", "`forwarders`"),
        ("allow.senders = ['a*@example.org']", "`senders`.*`allow`"),
        ("block.network = []", "`network`.*`block`"),
        ("[[recipients]]\naction = 'tag'", r"`to`.*`recipients\[0\]`"),
        ("recipients = [{to = ['a.org']}, {to = ['A.org']}]", "'a.org' is listed twice"),
        ("ledger.audit_share = 2", "`ledger.audit_share`"),
        ("action = tag", "line 1"),
        ("action = 'tag'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_key_or_value_is_refused_by_name(load, text, named):
    with pytest.raises(SettingsError, match=rf"baleen\.toml: .*{named}"):
        load(text)


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load("\ufeffworkers = 3\r\n[block]\r\nsenders = ['a.org']\r\n") == load(
        "workers = 3\nblock.senders = ['a.org']"
    )


def test_a_relative_path_is_taken_from_the_file(load, tmp_path):
    settings = load("model = 'site.model'\nstate_dir = '/srv/baleen'")
    assert (settings.model, settings.state_dir) == (tmp_path / "site.model", Path("/srv/baleen"))


def test_endpoints():
    assert parse_milter_socket("local:/run/m.sock") == "/run/m.sock"
    assert parse_milter_socket("inet:8891") == HostPort("127.0.0.1", 8891)
    assert parse_milter_socket("inet6:8891@[::1]") == HostPort("::1", 8891)
    assert parse_host_port("[::1]:9725") == HostPort("::1", 9725)


def test_the_sample_and_the_reference_page_are_current():
    advice = "run: python -m scripts.reference"
    assert (ROOT / "conf/baleen.toml").read_text() == reference.sample(), advice
    assert (ROOT / "docs/settings.md").read_text() == reference.page(), advice


def test_the_sample_changes_nothing_until_its_lines_are_uncommented(load):
    sample = (ROOT / "conf/baleen.toml").read_text()
    assert load(sample) == Settings()
    uncommented = load(re.sub(r"^#(?=[\w\[])", "", sample, flags=re.M))
    assert None not in msgspec.structs.astuple(uncommented)
    assert uncommented.recipients[0].spam_score == 7
    assert uncommented.workers == Settings().workers


def test_check_config_names_the_fault_and_writes_nothing(tmp_path, dial):
    config, state = tmp_path / "baleen.toml", tmp_path / "state"

    def check(text, model=dial):
        config.write_text(text)
        options = ["--config", config, "--state-dir", state, "--model", model, "--check-config"]
        return subprocess.run([PROGRAM, *options], capture_output=True, text=True)

    good = check("action = 'reject'\nallow.senders = ['example.org']\ndns.enabled = false")
    assert good.returncode == 0
    assert "tagged, not rejected" in good.stderr
    assert "too little ham" in good.stderr
    assert "`allow.senders` has no effect" in good.stderr
    for bad, named in ((check("wokers = 2"), "wokers"), (check("", config), str(config))):
        assert (bad.returncode, bad.stderr.count("\n")) == (2, 1)
        assert named in bad.stderr
    assert not state.exists()
