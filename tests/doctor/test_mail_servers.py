"""Against real, chrooted Postfix and real Sendmail: each fault is found, and each cure cures."""

import subprocess
from functools import partial

import pytest

from rigs.daemon import Daemon
from rigs.postfix import Postfix
from rigs.sendmail import Sendmail
from tests.milter.dial import SPAM, dial_model

OURS = "unix:baleen/milter.sock"
SOUND = {"smtpd_milters": OURS, "milter_default_action": "accept"}


class Site:
    def __init__(self, postfix, daemon):
        self.postfix, self.daemon = postfix, daemon

    def set(self, **settings):
        self.postfix.run("postconf", "-e", *(f"{key}={value}" for key, value in settings.items()))

    def mend(self, said):
        """Run the first cure as it is printed, short of the reload."""
        cure = said.partition("to mend: ")[2].splitlines()[0].partition(" && postfix reload")[0]
        cure = cure.removeprefix("run `sudo baleen setup`, or: ")
        subprocess.run(cure, shell=True, env=self.postfix.environment(), check=True)
        self.postfix.backdate()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    dial_model(state / "current.model")
    with Postfix(settings=SOUND, chroot=True) as postfix:
        (postfix.queue / "baleen").mkdir()
        with Daemon(state_dir=state, socket_path=postfix.queue / "baleen/milter.sock") as daemon:
            daemon.wait_for(lambda: daemon.metric("baleen_ledger_up"), "the ledger was up")
            yield Site(postfix, daemon)


@pytest.fixture
def site(running, doctor, monkeypatch):
    postfix = running.postfix
    monkeypatch.setenv("LD_LIBRARY_PATH", postfix.tree.library_path)
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.config))
    programs = {"postconf": str(postfix.tree.program("postconf"))}
    running.examine = partial(doctor, running.daemon, programs=programs)
    files = {path: path.read_text() for path in postfix.config.iterdir()}
    yield running
    for path, text in files.items():
        path.write_text(text)
    postfix.backdate()


def test_a_site_that_filters_mail_is_found_sound(site):
    site.postfix.send(SPAM, address="203.0.113.9")
    assert b"X-Spam-Flag: YES" in site.postfix.take()
    status, said = site.examine()
    assert status == 0
    assert "Problems: 0. Warnings: 0." in said and "user daemon can reach" in said


@pytest.mark.parametrize(
    "milters",
    [
        "unix:/baleen/milter.sock",
        f"inet:localhost:8891 {OURS}",
        f"inet:localhost:8891, {{ {OURS}, connect_timeout=5s, default_action=accept }}",
    ],
)
def test_other_right_spellings(site, milters):
    site.set(smtpd_milters=milters)
    assert "Problems: 0. Warnings: 0." in site.examine()[1]


@pytest.mark.parametrize(
    ("parameter", "value", "symptom"),
    [
        ("smtpd_milters", "", "no smtpd_milters entry leads to"),
        ("smtpd_milters", "inet:localhost:8891", "no smtpd_milters entry leads to"),
        ("smtpd_milters", "unix:$queue_directory/baleen/milter.sock", "smtpd is chrooted"),
        ("milter_protocol", "2", "milter_protocol is not 6"),
    ],
)
def test_a_wrong_setting_and_its_cure(site, parameter, value, symptom):
    site.set(**{parameter: value})
    said = site.examine()[1]
    assert symptom in said
    site.mend(said)
    assert "Problems: 0. Warnings: 0." in site.examine()[1]


@pytest.mark.parametrize("milters", [OURS, ""])
def test_the_cure_leaves_other_milters_their_default_action(site, milters):
    site.set(smtpd_milters=milters, milter_default_action="tempfail")
    said, entry = site.examine()[1], f"{{{OURS},default_action=accept}}"
    assert "baleen setup" in said and entry in said and "milter_default_action" not in said
    site.set(smtpd_milters=entry)
    assert "Problems: 0. Warnings: 0." in site.examine()[1]


def test_a_closed_folder_and_its_cure(site):
    site.daemon.socket_path.parent.chmod(0o700)
    status, said = site.examine()
    assert status == 1
    assert "can't reach the socket" in said and "mode 0700" in said
    site.mend(said)
    assert site.examine()[0] == 0


@pytest.mark.parametrize(
    ("settings", "symptom"),
    [
        ({"non_smtpd_milters": "$smtpd_milters"}, "non_smtpd_milters names Baleen"),
        ({"smtpd_milters": f"{OURS} {OURS}"}, "names Baleen twice"),
        ({"smtpd_milters": f"{{ {OURS}, default_action=reject }}"}, "all mail is reject"),
        ({"receive_override_options": "no_milters"}, "skips Baleen"),
    ],
)
def test_other_faults(site, settings, symptom):
    site.set(**settings)
    assert symptom in site.examine()[1]


def test_a_link_out_of_the_chroot_does_not_count(site, tmp_path, monkeypatch):
    (site.postfix.queue / "link").symlink_to(tmp_path)
    monkeypatch.setattr(site.daemon, "_socket_path", tmp_path / "s")
    site.set(smtpd_milters="unix:link/s")
    assert "lies outside" in site.examine()[1]


def test_mail_from_a_content_filter_is_not_scanned_twice(site):
    site.set(content_filter="discard:")
    back = "127.0.0.1:10025 inet n - n - - smtpd -o content_filter="
    site.postfix.run("postconf", "-M", f"127.0.0.1:10025/inet={back}")
    assert "hands back on 127.0.0.1:10025 is scanned again" in site.examine()[1]
    site.postfix.run("postconf", "-P", "127.0.0.1:10025/inet/smtpd_milters=")
    assert "Warnings: 0." in site.examine()[1]


def test_an_authserv_id_that_another_milter_may_share_is_named(site):
    site.set(smtpd_milters=f"inet:localhost:8891 {OURS}")
    assert "delete `authserv_id`" in site.examine(settings='authserv_id = "mx"')[1]
    assert "Problems: 0. Warnings: 0." in site.examine()[1]


@pytest.mark.parametrize(
    ("line", "status", "expected"),
    [
        ("INPUT_MAIL_FILTER(`baleen', `S={socket}, T=C:10s;E:1m')", 0, "attached as baleen"),
        ("INPUT_MAIL_FILTER(`baleen', `S={socket}, F=T')", 1, "with F=T"),
        ("MAIL_FILTER(`baleen', `S={socket}')", 1, "no input mail filter"),
    ],
)
def test_sendmail(running, doctor, line, status, expected):
    with Sendmail(mc=line.format(socket=running.daemon.socket)) as sendmail:
        result = doctor(running.daemon, "--sendmail", sendmail.directory / "sendmail.cf")
    assert result[0] == status
    assert expected in result[1]
