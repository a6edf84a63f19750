"""Filters that keep mail from Baleen, or its verdict from Dovecot: each is found, and mended."""

import contextlib
import re
import subprocess

import pytest

from baleen_core.message import parse
from baleen_trainer.features.extraction import own_verdict
from rigs import packages
from rigs.amavis import Amavis
from rigs.daemon import Daemon
from rigs.dovecot import Dovecot
from rigs.mta import RECIPIENT
from rigs.server import LOOPBACK, free_port
from rigs.shipped import CONF, shipped_postfix
from tests.milter.dial import SPAM, dial_model
from tests.milter.driving import values


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    dial_model(state / "current.model")
    with Daemon(state_dir=state) as running:
        yield running


@pytest.fixture
def examine(daemon, doctor, monkeypatch):
    def run(postfix, *options, **more):
        monkeypatch.setenv("LD_LIBRARY_PATH", postfix.tree.library_path)
        programs = {"postconf": str(postfix.tree.program("postconf"))}
        return doctor(daemon, "--postfix", postfix.config, *options, programs=programs, **more)

    return run


def flags(postfix):
    assert postfix.send(SPAM).code == 250
    return values(postfix.take(), "X-Spam-Flag")


def reconfigure(postfix, command):
    subprocess.run(command, shell=True, env=postfix.environment(), check=True)
    postfix.restart()


@pytest.mark.parametrize(
    ("where", "back"),
    [
        ("main.cf", "smtpd_milters="),
        ("master.cf", "receive_override_options=no_milters"),
        ("main.cf", "{ smtpd_milters = { unix:absent, default_action=accept } }"),
    ],
)
def test_a_proxy_filter_and_its_cure(daemon, examine, where, back):
    proxy = f"{LOOPBACK}:{free_port()}"
    service = f"{proxy} inet n - n - - smtpd -o smtpd_proxy_filter= -o myhostname=back -o {back}"
    with shipped_postfix([daemon.socket], services=[service]) as postfix:
        own = f"-P {LOOPBACK}:{postfix.port}/inet/" if where == "master.cf" else "-e "
        reconfigure(postfix, f"postconf {own}smtpd_proxy_filter={proxy}")
        assert flags(postfix) == []
        status, said = examine(postfix)
        assert status == 1 and "smtpd_proxy_filter keeps all mail" in said
        reconfigure(postfix, re.search("to mend: (postconf -P .*) && postfix reload", said)[1])
        assert flags(postfix) == ["YES"]
        assert examine(postfix)[0] == 0


@contextlib.contextmanager
def behind_baleen(daemon, settings=""):
    with Amavis(settings) as amavis:
        service = (CONF / "postfix/master.cf").read_text().replace("10025", str(amavis.return_port))
        content_filter = {"content_filter": f"lmtp:inet:{LOOPBACK}:{amavis.port}"}
        with shipped_postfix([daemon.socket], content_filter, [service]) as postfix:
            yield postfix, amavis


def test_amavis_removes_the_flag_until_it_is_mended_and_junk_still_fills(daemon, examine):
    with behind_baleen(daemon) as (postfix, amavis), Dovecot(daemon.state_dir) as dovecot:
        postfix.send(SPAM)
        delivered = postfix.take()
        assert "YES" not in values(delivered, "X-Spam-Flag")
        dovecot.deliver(delivered, RECIPIENT)
        assert dovecot.count(RECIPIENT, "Junk") == 1
        options = (postfix, "--amavis", amavis.config)
        verdict = own_verdict(parse(delivered))
        assert verdict.spam and verdict.overruled  # Nothing says what junked it: it is not learned.
        status, said = examine(*options, settings='action = "observe"')
        assert status == 0 and "once Baleen tags" in said
        status, said = examine(*options)
    assert status == 1 and "removes Baleen's X-Spam-Flag" in said
    with behind_baleen(daemon, re.search("put `(.*)` before", said)[1]) as (postfix, amavis):
        assert flags(postfix) == ["YES"]
        assert "Amavis leaves Baleen's verdict" in examine(postfix, "--amavis", amavis.config)[1]


def test_amavis_that_only_adds_its_own_flag(daemon, examine):
    with behind_baleen(daemon, "$remove_existing_spam_headers = 0;") as (postfix, amavis):
        assert flags(postfix) == ["NO", "YES"]
        status, said = examine(postfix, "--amavis", amavis.config)
    assert status == 0 and "above Baleen's" in said


def test_debians_settings_for_amavis(daemon, examine, monkeypatch, tmp_path):
    root = packages.find("amavis").root
    with shipped_postfix(
        [daemon.socket], {"content_filter": "smtp-amavis:[127.0.0.1]:10024"}
    ) as mta:
        assert "seems to be Amavis" in examine(mta)[1]
        folders = (root / "usr/share/amavis/conf.d", root / "etc/amavis/conf.d", tmp_path / "own")
        monkeypatch.setattr("baleen_trainer.admin.doctor.amavis.DEFAULT_CONFIG", folders)
        folders[2].mkdir()
        turned_on = (folders[1] / "15-content_filter_mode").read_text()
        turned_on = turned_on.replace("\n#@", "\n@").replace("\n#   \\", "\n   \\")
        (folders[2] / "60-spam.dpkg-old").write_text(turned_on)
        assert "Amavis leaves Baleen's verdict" in examine(mta)[1]
        (folders[2] / "60-spam").write_text(turned_on)
        assert "removes Baleen's X-Spam-Flag" in examine(mta)[1]
