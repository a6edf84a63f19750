"""The commands on a host that has the mail only by IMAP."""

import json
import tomllib

from baleen_core.model.model import Model
from rigs.imap import MASTER, PASSWORD, Relay
from tests import samples
from tests.feedback.scene import eventually
from tests.imap.site import OUTSIDE, Gateway
from tests.install.test_setup import site as site

GROUPS = ["--groups", "spambase,structure,sender", "--optimizer", "none"]


def fill(server, user, count=60):
    for folder, write in (("INBOX", samples.ham), ("Junk", samples.spam)):
        raws = [OUTSIDE.encode() + write(number) for number in range(count)]
        server.put(
            user, folder, [(raw, samples.START + 600 * n, "S") for n, raw in enumerate(raws)]
        )


def test_the_same_mail_by_imap_gives_the_same_model_and_an_absent_server_stops_retraining(
    baleen, server, user, tmp_path, monkeypatch
):
    fill(server, user, 20)
    state, disk = ["--state-dir", tmp_path / "state"], tmp_path / "disk.model"
    baleen("train", "--mailboxes", server.maildir(user), "--out", disk, *GROUPS)
    with Relay(server.tls_port) as relay:
        url = server.url(user, relay.port)
        with monkeypatch.context() as shell:  # The timers won't have this.
            shell.setenv("SSL_CERT_FILE", str(server.ca_file))
            login = ["--password-file", server.password_file]
            assert baleen("train", "--mailboxes", url, *login, *GROUPS, *state).status == 0
        assert (
            Model.load(tmp_path / "state/current.model").manifest.id == Model.load(disk).manifest.id
        )
        again = baleen("retrain", *state)
        assert "nothing new" in again.out and "Fetched 0 messages" in again.err

        def scores(*store):
            lines = baleen("check", "--json", *state, *store).out.splitlines()
            return sorted(json.loads(line)["score"] for line in lines)

        by_imap = scores(url)
        assert len(by_imap) == 40 and by_imap == scores(server.maildir(user))
    (tmp_path / "state/imap-logins.json").rename(tmp_path / "state/lost")
    assert "give --password-file" in baleen("retrain", *state).err
    away = baleen("retrain", *state, *server.options)
    assert away.status == 2 and f"not promoted: cannot reach {url}" in away.err
    files = [path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in data for data in files)
    assert b"password" not in (tmp_path / "state/current.model").read_bytes().split(b"\n")[1]


def test_an_audit_fetches_only_the_mail_that_it_drew(server, user, tmp_path, monkeypatch):
    site = Gateway(tmp_path, server, user)
    site.add_account(user)
    for spam in (True, False, False):
        site.deliver(spam=spam)
    site.move("Junk", "Trash")
    assert "Reviewed 1: 1 wanted" in site.run("audit", stdin=b"h\n").out
    assert server.bodies_fetched(user) == 1
    assert (
        "Reported 2 messages" in site.run("report", "--ham", server.url(user), *server.options).out
    )


def test_doctor_names_what_is_wrong_with_an_account(server, user, tmp_path):
    site = Gateway(tmp_path, server, user)
    (tmp_path / "open").write_text("wrong")
    site.add_account(user, password_file=tmp_path / "open")
    site.add_account(f"x{user}")
    site.add_account(f"y{user}", "/Missing", reports="spam")
    found = "\n".join(f"{one.level} {one.text}" for one in site.doctor())
    for expected in (
        "warning others can read the password",
        "warning the systemd units can't see /tmp/",
        f"PROBLEM imap://{user}@127.0.0.1:{server.port} refused the login",
        f"ok imap://x{user}",
        "has not looked for corrections",
        "has no folder Missing",
    ):
        assert expected in found


def test_a_gateway_learns_its_own_model_and_counts_a_rescue(site, baleen, server, user, tmp_path):
    fill(server, user)
    lmtp = f"lmtp:unix:{server.lmtp_socket}"
    site = site(
        settings={
            "virtual_mailbox_domains": "",
            "relay_domains": "example.test",
            "relay_transport": lmtp,
        }
    )
    daemon, config = site.daemon, ["--config", site.daemon.config]
    assert "run this again with --imap" in " ".join(site.setup().out.split())
    before = daemon.config.read_text() + 'action = "tag"\n'
    daemon.reload(before)
    (tmp_path / "users").write_text(user)
    account = ["--imap", server.url(MASTER), "--users-file", tmp_path / "users"]
    account += ["--ca-file", server.ca_file, "--password-file"]
    refused = site.setup("--apply", *account, server.password_file)
    assert "refused the login" in refused.err and daemon.config.read_text() == before
    said = site.must(*account, server.master_file)
    assert "Problems: 0" in said and "1 of its 1 mailboxes" in said
    assert tomllib.loads(daemon.config.read_text())["local_domains"] == ["example.test"]
    assert "nothing to change" in site.must(*account, server.master_file)

    # From here on, only what the two timers run.
    assert "Promoted" in baleen("retrain", *config).out
    own = Model.load(daemon.state_dir / "current.model").manifest
    assert (own.origin, own.ham, own.spam, own.young) == ("site", 60, 60, False)
    daemon.wait_for(lambda: daemon.samples("baleen_model_info", id=own.id), "it served the model")
    for raw in (samples.ham(500), samples.spam(500)):
        assert site.postfix.send(raw, recipients=[user], address="192.0.2.7").code == 250
    eventually(lambda: (server.count(user, "INBOX"), server.count(user, "Junk")) == (61, 61))
    with server.client(user) as client:
        client.select("Junk")
        client.uid("MOVE", "61", "INBOX")
    assert "Reported 1 as ham" in baleen("collect", *config).out
    daemon.wait_for(
        lambda: daemon.metric("baleen_false_positive_ratio", source="reported") == 0.5,
        "it counted the rescue",
    )


def test_retraining_goes_on_without_a_mailbox_unless_too_much_is_missing(server, user, tmp_path):
    site, users = Gateway(tmp_path, server, user), tmp_path / "users"
    site.add_account(MASTER, password_file=server.master_file, users_file=users)
    small, trap = f"small{user}", f"trap{user}"
    for name, folder, write, count in (
        (user, "INBOX", samples.ham, 20),
        (small, "INBOX", samples.ham, 2),
        (trap, "Junk", samples.spam, 12),
    ):
        server.put(name, folder, [(write(n + count), samples.START + n, "S") for n in range(count)])
    users.write_text(f"{user}\n{small}\n{trap}\n")
    assert site.run("train", "--force", *GROUPS).status == 0

    def retrain_without(*closed):
        names = ["gone" + name if name in closed else name for name in (user, small, trap)]
        users.write_text("\n".join(names))
        return site.run("retrain")

    ran = retrain_without(trap)
    assert ran.status == 2 and "over half of the spam is missing" in ran.err
    ran = retrain_without(small, trap)
    assert ran.status == 2 and "too many of its 3 mailboxes" in ran.err
    ran = retrain_without(small)
    assert ran.status == 0 and f"Skipped imap://gone{small}" in ran.err
    assert "Read 32 messages" in ran.err
