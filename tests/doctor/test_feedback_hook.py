"""Against a real Dovecot with the shipped hook."""

import shlex

import pytest

from rigs.daemon import Daemon
from rigs.dovecot import MAIL_USER, Dovecot

TRUSTED = f"[ledger]\nmail_users = [{MAIL_USER}]"


@pytest.fixture(scope="module")
def daemon():
    with Daemon() as running:
        yield running


@pytest.fixture
def dovecot(daemon, doctor, tmp_path):
    with Dovecot(daemon.state_dir) as server:
        doveconf = tmp_path / "doveconf"
        words = ["env", f"LD_LIBRARY_PATH={server.tree.library_path}"]
        words += server.tree.overlaid("doveconf")
        doveconf.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        doveconf.chmod(0o755)

        def examine(settings=TRUSTED):
            options = ("--dovecot", server.directory / "dovecot.conf")
            said = doctor(daemon, *options, settings=settings, programs={"doveconf": doveconf})[1]
            return said[said.rindex("\n", 0, said.index(" feedback: ")) :]

        server.examine = examine
        yield server


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_shipped_hook_is_found_sound(dovecot):
    said = dovecot.examine()
    assert "user nobody can run" in said and "to mend" not in said
    assert 'mail_users = ["nobody"]' in dovecot.examine(settings="")


def test_no_hook(dovecot):
    (dovecot.directory / "baleen.conf").write_text("")
    assert "doesn't report moves" in dovecot.examine()


def test_a_plugin_that_is_not_loaded(dovecot):
    rewrite(dovecot.directory / "baleen.conf", " imap_sieve\n", "\n")
    assert "lack imap_sieve" in dovecot.examine()


def test_faults_of_the_scripts(dovecot, daemon):
    hook = dovecot.directory / "sieve/baleen-report"
    rewrite(hook, str(daemon.state_dir), "/var/lib/elsewhere")
    rewrite(hook, "|| exit 0", "|| exec no-baleen")
    (dovecot.directory / "sieve/report-ham.svbin").unlink()
    said = dovecot.examine()
    assert "leaves reports in /var/lib/elsewhere" in said
    assert "fails for user nobody" in said and "not found" in said
    assert "report-ham.sieve is not compiled" in said
    hook.chmod(0o644)
    assert "may not run" in dovecot.examine()


def test_rules_that_miss_moves_by_append(dovecot):
    rewrite(dovecot.directory / "baleen.conf", "APPEND", "COPY")
    assert "miss moves by APPEND" in dovecot.examine()


def test_a_closed_state_directory(dovecot, daemon):
    daemon.state_dir.chmod(0o700)
    said = dovecot.examine()
    daemon.state_dir.chmod(0o711)
    assert f"chmod o+x {daemon.state_dir}" in said
