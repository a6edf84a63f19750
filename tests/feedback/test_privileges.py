"""Who can read and write what in the state directory, with real accounts. These need root."""

import os
import stat
import subprocess
import sys

import pytest

from baleen_core.store.models import ModelStore
from rigs.accounts import as_user, install_programs
from tests import samples
from tests.feedback.scene import Scene, letter, tiny_model

DAEMON, MAIL, STRANGER = 2, 65534, 61234


@pytest.fixture
def site(open_path):
    """The state belongs to the daemon's user, as after `chown -R`, and has one old verdict."""
    install_programs(open_path, MAIL)
    scene = Scene(open_path, mail_users=[MAIL])
    scene.flagged = scene.flag("lunch")
    for path in [scene.state_dir, *scene.state_dir.rglob("*")]:
        os.chown(path, DAEMON, -1)
    assert scene.run("models").status == 0
    return scene


def run_as(uid, *command, stdin=b""):
    command = [*as_user(uid), *map(str, command)]
    return subprocess.run(command, input=stdin, cwd="/", capture_output=True, check=False)


def baleen(site, uid, command, *arguments, stdin=b""):
    program = site.config.with_name("baleen")
    return run_as(uid, program, command, "--config", site.config, *arguments, stdin=stdin)


def test_the_mail_user_can_report_and_do_nothing_else(site):
    assert (
        baleen(site, MAIL, "report", "--ham", "--reporter=bob", stdin=site.flagged).returncode == 0
    )
    (report,) = (site.state_dir / "spool").iterdir()
    assert run_as(STRANGER, "cat", report).returncode != 0
    assert run_as(STRANGER, "rm", "-f", report).returncode != 0
    assert run_as(MAIL, "ls", report.parent).returncode != 0
    assert run_as(MAIL, "touch", site.state_dir / "new.model").returncode != 0
    assert b"as root or as the daemon's user" in baleen(site, MAIL, "status").stderr
    assert b"(1 of 1" in baleen(site, DAEMON, "status").stdout
    assert [mail.reporter for mail in site.learned()] == ["bob"]
    for path in site.state_dir.rglob("*"):
        assert run_as(MAIL, "test", "-r", path).returncode != 0, path
        assert (run_as(MAIL, "test", "-w", path).returncode == 0) == (path.name == "spool"), path


def test_another_account_cannot_report_in_others_names(site):
    for name in ("ann", "bob"):
        baleen(site, STRANGER, "report", "--spam", f"--reporter={name}", stdin=letter(name))
    assert [mail.reporter for mail in site.learned()] == [f"uid {STRANGER}"] * 2


def test_closed_settings_keep_no_user_from_reporting_and_are_not_ignored_by_the_daemons(site):
    site.config.chmod(0o600)
    program = site.config.with_name("baleen")
    as_default = (
        "import pathlib, baleen_core.settings as settings, baleen_trainer.site.options as options;"
        f'settings.DEFAULT_PATH = pathlib.Path("{site.config}");'
        f'options.Settings = lambda: settings.Settings(state_dir=pathlib.Path("{site.state_dir}"));'
    )
    program.write_text(program.read_text().replace("import sys,", f"{as_default} import sys,"))
    ran = run_as(STRANGER, program, "report", "--spam", stdin=letter("offer"))
    assert ran.returncode == 0 and b"Permission denied" in ran.stderr
    assert [mail.reporter for mail in site.learned()] == [f"uid {STRANGER}"]
    assert run_as(DAEMON, program, "status").returncode == 2


def test_a_spool_without_the_daemons_group_loses_no_report(site):
    (site.state_dir / "spool").chmod(0o1733)
    assert baleen(site, MAIL, "report", "--ham", stdin=site.flagged).returncode == 0
    assert run_as(STRANGER, "ls", site.state_dir / "spool").returncode != 0
    assert b"(1 of 1" in baleen(site, DAEMON, "status").stdout


@pytest.mark.parametrize("shared", [False, True], ids=["sqlite", "postgresql"])
def test_what_root_writes_is_the_daemons_and_private(site, request, shared):
    if shared:
        site.configure(url=request.getfixturevalue("postgresql").empty_database())
    for name in ("ledger.sqlite", "ledger.key"):
        (site.state_dir / name).unlink()
    ModelStore(site.state_dir).promote(tiny_model(1), "trained")
    # Fresh processes, which have yet to import what they need when they give up root's rights.
    baleen_here = [sys.executable, "-m", "baleen_trainer"]
    for command in (["report", "--ham"], ["status"], ["models", "rollback"], ["audit"]):
        arguments = [*baleen_here, *command, "--config", site.config]
        subprocess.run(arguments, input=site.flagged, capture_output=True, check=True)
    assert [mail.reporter for mail in site.learned()] == ["root"]
    for path in site.state_dir.rglob("*"):
        assert path.stat().st_uid == DAEMON, path
        assert path.name == "spool" or not stat.S_IMODE(path.stat().st_mode) & 0o077, path
    assert (os.geteuid(), os.getegid()) == (0, 0)


@pytest.mark.parametrize(
    "name", ["models", "spool", "current.model", "ledger.sqlite", "ledger.key", "spool.lock"]
)
def test_root_follows_no_link_to_where_the_daemon_cannot_go(site, name):
    private = site.config.with_name("private")
    private.mkdir(mode=0o700)
    tiny_model(7).save(private / "file")
    planted = site.state_dir / name
    target = private if planted.is_dir() else private / "file"
    if planted.exists():
        planted.rename(site.state_dir / "aside")
    planted.symlink_to(target)
    commands = (["report", "--ham"], ["status"], ["models", "show"], ["models", "pin"])
    outputs = [site.run(*command, stdin=site.flagged).out for command in commands]
    assert tiny_model(7).manifest.id not in "".join(outputs)
    assert [path.name for path in private.iterdir()] == ["file"]
    assert (private / "file").read_bytes() == tiny_model(7).to_bytes()
    assert (private.stat().st_uid, stat.S_IMODE(private.stat().st_mode)) == (0, 0o700)


def test_retraining_reads_closed_mailboxes_with_the_units_capability_alone(site):
    store = site.config.with_name("store")
    store.mkdir(mode=0o700)
    assert site.run("train", *samples.write_sources(store), "--optimizer", "none").status == 0
    os.chown(store, MAIL, MAIL)
    samples.write_folder(store / "ham", map(samples.ham, range(200, 220)))
    assert b"not promoted: cannot read" in baleen(site, DAEMON, "retrain").stderr

    capability = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    if run_as(DAEMON, *capability, "true").returncode:
        pytest.skip("this machine doesn't grant CAP_DAC_READ_SEARCH")
    retrain = [site.config.with_name("baleen"), "retrain", "--config", site.config]
    assert b"Promoted" in run_as(DAEMON, *capability, *retrain).stdout
    assert run_as(DAEMON, *capability, "touch", store / "new").returncode != 0
