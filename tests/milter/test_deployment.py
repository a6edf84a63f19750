"""The shipped unit and mail server lines, and running without privileges."""

import re
import shutil
import subprocess

import pytest

from baleen_core.settings import Settings
from rigs.accounts import as_user, install_programs
from rigs.daemon import PROGRAM, Daemon
from rigs.shipped import shipped_postfix
from tests.milter.dial import BLATANT, FORGED, HAM, SPAM, scoring
from tests.milter.driving import MAIL_SERVERS, ROOT, values, verdict_names

UNIT = ROOT / "systemd/baleen-milter.service"
NOBODY = 65534
MAX_EXPOSURE = 20  # On systemd's scale of 100, where an ordinary service has 96.


def systemd_analyze(*arguments):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin/baleen-milter", str(PROGRAM)))
    verified = systemd_analyze("verify", "--recursive-errors=no", "--man=no", unit)
    assert (verified.returncode, verified.stderr) == (0, "")
    rated = systemd_analyze("security", "--offline=true", f"--threshold={MAX_EXPOSURE}", unit)
    assert rated.returncode == 0, rated.stdout


def test_the_shipped_files_agree_on_the_default_socket():
    shipped = (ROOT / "conf/postfix/main.cf").read_text()
    line = re.search(r"^smtpd_milters = \{unix:(.*),default_action=accept\}$", shipped, re.M)
    assert Settings().socket == f"unix:/var/spool/postfix/{line[1]}"
    folder = Settings().socket.removeprefix("unix:").rpartition("/")[0]
    assert f"\nReadWritePaths=-{folder}\n" in UNIT.read_text()
    assert (
        f"\nd {folder} 0750 baleen postfix\n"
        in (UNIT.parent / "baleen-postfix.tmpfiles").read_text()
    )


def test_chrooted_postfix_reaches_the_socket_with_the_shipped_lines(dial):
    with (
        shipped_postfix([], chroot=True) as postfix,
        Daemon(dial, socket_path=postfix.queue / "baleen/milter.sock"),
    ):
        postfix.send(SPAM)
        assert values(postfix.take(), "X-Spam") == ["Yes"]


def test_mail_from_the_sites_own_users_gets_no_verdict(daemon):
    with shipped_postfix([daemon.socket]) as postfix:
        postfix.send(scoring(30, FORGED), address="203.0.113.4", login="bob")
        assert verdict_names(postfix.take()) == []
        postfix.run("sendmail", "user@example.test", stdin=SPAM)
        assert verdict_names(postfix.take()) == []


@pytest.mark.parametrize("name", MAIL_SERVERS)
def test_outbound_mail_from_a_local_client_gets_no_verdict(daemon, name):
    # The private Postfix has no SMTP client, so a service of that name discards.
    routing = {
        "settings": {
            "default_transport": "smtp",
            "relay_domains": "relayed.example",
            "relay_transport": "relay",
        },
        "services": [f"{client} unix - - n - - discard" for client in ("smtp", "relay")],
    }
    skipped = daemon.metric("baleen_skipped_total", reason="outbound")
    with MAIL_SERVERS[name]([daemon.socket], **(routing if name == "postfix" else {})) as server:
        server.send(SPAM, recipients=["user@example.test", "friend@example.net"])
        assert verdict_names(server.take()) == []
        # Postfix's "relay" leads to the site's own mailboxes, and Sendmail's to a smart host.
        server.send(SPAM, recipients=["user@example.test", "friend@relayed.example"])
        assert bool(verdict_names(server.take())) == (name == "postfix")
    skipped = daemon.metric("baleen_skipped_total", reason="outbound") - skipped
    assert skipped == (1 if name == "postfix" else 2)


class Unprivileged(Daemon):
    """Run by nobody, who may make a socket but no state directory."""

    def command(self):
        install_programs(self.directory, NOBODY)
        shutil.chown(self.directory, NOBODY)
        options = [*super().command()[1:], "--state-dir", self.state_dir / "closed"]
        return [*as_user(NOBODY), self.directory / "baleen-milter", *options]


def test_an_ordinary_user_without_a_state_directory_still_filters():
    with Unprivileged() as daemon, daemon.client() as client:
        assert client.scan(SPAM).header("X-Spam") in ("Yes", "No")
        assert f"cannot use the state directory {daemon.state_dir}/closed" in daemon.log()
        assert daemon.metric("baleen_errors_total", stage="state") == 1
        assert daemon.metric("baleen_ledger_up") == 0


def test_lists_and_recipient_rules_see_the_real_envelope(daemon):
    daemon.reload(
        """
        reject_score = 10
        forwarders = ["2001:db8:25::/48"]
        allow.networks = ["198.51.100.0/24"]
        block.senders = ["offers.example.net"]
        recipients = [{to = ["sales@example.test"], spam_score = 40}]
        ledger.audit_share = 0
        """
    )
    with shipped_postfix([daemon.socket]) as postfix:

        def result(raw, **envelope):
            code = postfix.send(raw, **envelope).code
            return values(postfix.take(), "X-Spam")[0] if code == 250 else code

        assert result(BLATANT, address="203.0.113.4") == 550
        assert result(BLATANT, address="2001:db8:25::1") == "Yes"
        assert result(BLATANT, address="198.51.100.7") == "No"
        assert result(BLATANT, recipients=["user@example.test", "Sales@example.test"]) == "No"
        assert result(HAM, sender="deals@offers.example.net") == 550
