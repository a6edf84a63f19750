"""Have a release write the files that `test_state.py` opens. All their mail is made up.

As root, with a built checkout of the release: `python -m tests.released.write CHECKOUT VERSION`.
Only that checkout's commands and daemon write anything. Never write a release's files again.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from rigs.postgresql import PostgreSQL
from rigs.unbound import Unbound, txt
from tests import samples
from tests.feedback.scene import eventually, with_id
from tests.released.host import DOMAIN, FOLDER, Host, scan, verdict_of
from tests.samples import DAY, PITCH, WORK

FIRST_DAY = (samples.START // DAY + 10) * DAY + DAY // 2  # at noon
DAYS = 5
LATER = FIRST_DAY + DAYS * DAY

OWN, ELSEWHERE = "203.0.113.4", "198.51.100.9"  # SPF passes for the first.
RECORDS = [
    *(
        txt(f"{name}.example", f"v=spf1 ip4:{OWN} ~all")
        for name in ("supplier", "feed", "partner", "far", "soft")
    ),
    txt("strict.example", f"v=spf1 ip4:{OWN} -all"),
    txt("_dmarc.strict.example", "v=DMARC1; p=reject"),
]
SOURCES = ["--ham", FOLDER / "mail/ham", "--spam", FOLDER / "mail/spam"]
MODELS = {
    "young": ["--ham", FOLDER / "mail/first-ham", "--spam", FOLDER / "mail/first-spam"],
    "lenient": [*SOURCES, "--optimizer", "none", "--max-fp", "0.02"],
    "trained": SOURCES,
}
# Without `evidence`, whose weights would take up another megabyte in the dump.
FLEET_MODELS = {"fleet": [*SOURCES, "--groups", "keywords,structure,sender,memory"]}


def letter(sender, user, words, number, client=OWN, fields="", ending="", time=FIRST_DAY):
    """Letters with the same words and number are near copies."""
    wording = samples.written(words, number, domain="example.com").decode()
    subject, body = wording.split("Subject: ")[1].partition("\n")[0], wording.partition("\n\n")[2]
    text = samples.message(
        subject, body * 2 + ending, sender=sender, number=number, time=time, headers=fields
    )
    to = f"{user}@{DOMAIN}"
    text = text.decode().replace(f"To: user@{DOMAIN}", f"To: {to}")
    return {"from": sender, "to": to, "client": client, "text": text}


def copy_of(host, user, text):
    """One of a campaign's near copies, each from a domain and a network of its own."""
    ending = f"Your number is {host}"
    return letter(f"x@host{host}.example", user, WORK, text, f"198.18.{host}.1", ending=ending)


def write_mail(folder):
    for name, words, other, count in (
        ("ham", WORK, PITCH, 300),
        ("spam", PITCH, WORK, 200),
        ("first-ham", WORK, PITCH, 30),
        ("first-spam", PITCH, WORK, 4),
    ):
        shift = 25 * (words is PITCH)
        mail = (
            samples.written(words, n, domain=f"site{n % 25 + shift}.example", other=other)
            for n in range(count)
        )
        for number, path in enumerate(sorted(samples.write_folder(folder / name, mail).iterdir())):
            os.utime(path, (samples.START + 600 * number,) * 2)


TO_SCORE = {
    f"{kind}-{result}-{number}": letter(f"{kind}@{domain}", "ann", words, 900 + number, client)
    for kind, words in (("work", WORK), ("pitch", PITCH), ("mixed", WORK + PITCH))
    for result, domain, client in (
        ("pass", "strict.example", OWN),
        ("fail", "strict.example", ELSEWHERE),
        ("spf-pass", "soft.example", OWN),
        ("softfail", "soft.example", ELSEWHERE),
        ("none", "bare.example", ELSEWHERE),
        ("provider", "gmail.com", ELSEWHERE),
    )
    for number in range(2)
}

SUPPLIER, CLUB, STRANGER = "billing@supplier.example", "news@club.example", "sales@cold.example"
FEED, PARTNER, FAR = "digest@feed.example", "pat@partner.example", "rep@far.example"
CLUBS, COLD = "192.0.2.8", "198.18.200.1"
QUESTION = {
    "from": f"fay@{DOMAIN}",
    "to": FAR,
    "client": "192.0.2.77",
    "login": "fay",
    "text": f"From: fay@{DOMAIN}\nTo: {FAR}\nMessage-ID: <q@{DOMAIN}>\nSubject: Price\n\nWell?\n",
}
QUOTING = f"In-Reply-To: <q@{DOMAIN}>\n"
# The last day's mail, each with its reporter (root if none) and the label.
REPORTED = {
    "supplier": (letter(SUPPLIER, "ann", PITCH, 1), "ann", "ham"),
    "club": (letter(CLUB, "bob", PITCH, 2, CLUBS), "bob", "ham"),
    "stranger": (letter(STRANGER, "bob", WORK, 3, COLD), "bob", "spam"),
    "campaign-1": (copy_of(1, "cat", 4), "cat", "spam"),
    "campaign-2": (copy_of(2, "dan", 4), "dan", "spam"),
    "by-root": (copy_of(3, "ann", 5), "", "spam"),
    "feed": (letter(FEED, "hal", WORK, 6), "hal", "spam"),
}
WAITING = letter("ads@late.example", "ida", WORK, 7, "198.18.201.1")
# What memory should make of the next day's mail. The model alone gives WORK "ham", PITCH "spam".
NEXT_DAY = {
    "known-sender": (letter(PARTNER, "eve", WORK, 20), "ham"),
    "rescued-proven": (letter(SUPPLIER, "ann", PITCH, 21), "ham"),
    "rescued-proven-forged": (letter(SUPPLIER, "ann", PITCH, 21, ELSEWHERE), "spam"),
    "rescued-proven-for-another": (letter(SUPPLIER, "eve", PITCH, 21), "spam"),
    "rescued-unproven": (letter(CLUB, "bob", PITCH, 22, CLUBS), "ham"),
    "rescued-unproven-elsewhere": (letter(CLUB, "bob", PITCH, 22, ELSEWHERE), "spam"),
    "reported-stranger": (letter(STRANGER, "bob", WORK, 23, COLD), "spam"),
    "reported-stranger-for-another": (letter(STRANGER, "eve", WORK, 23, COLD), "ham"),
    "campaign": (copy_of(4, "eve", 4), "spam"),
    "reported-by-root": (copy_of(5, "eve", 5), "spam"),
    "unreported-text": (copy_of(6, "eve", 24), "ham"),
    "reported-established": (letter(FEED, "hal", WORK, 25), "spam"),
    "reported-established-for-another": (letter(FEED, "eve", WORK, 25), "ham"),
    "reply": (letter(FAR, "fay", PITCH, 26, fields=QUOTING), "ham"),
    "reply-by-a-stranger": (letter("eve@soft.example", "fay", PITCH, 26, fields=QUOTING), "spam"),
    "reported-in-the-spool": (letter(WAITING["from"], "ida", WORK, 27, WAITING["client"]), "spam"),
}


def deliver(host, daemon, name, letter):
    """Scan a letter, and keep it in `delivered` with its id."""
    raw = with_id(letter["text"].encode(), scan(daemon, name, letter).header("X-Baleen-Id"))
    (host.folder / "delivered" / f"{name}.eml").write_bytes(raw)
    return raw


def report(host, raw, reporter, label):
    host.run("report", f"--{label}", "--reporter", reporter and f"{reporter}@{DOMAIN}", stdin=raw)


def wait_for_verdicts(host, count):
    return eventually(lambda: len(found := host.verdicts()) == count and found)


def live(host, dns, models, outage):
    """Train, and then take five days of mail and reports. Give the models' ids."""
    write_mail(host.folder / "mail")
    (host.folder / "delivered").mkdir()
    ids = {}
    for name, options in models.items():
        host.run("train", *options)
        ids[name] = host.json("status")[0]["model"]
    for day in range(DAYS):
        host.set_clock(moment := FIRST_DAY + day * DAY)
        with host.daemon(dns) as daemon:
            for number, (sender, user) in enumerate([(FEED, "hal"), (PARTNER, "ann")]):
                mail = letter(sender, user, WORK, 100 + 2 * day + number, time=moment)
                deliver(host, daemon, f"day-{day}-{user}", mail)
            wait_for_verdicts(host, 2 * (day + 1))
    with host.daemon(dns) as daemon:
        scan(daemon, "question", QUESTION)
        for name, (mail, *said) in REPORTED.items():
            report(host, deliver(host, daemon, name, mail), *said)
        waiting = deliver(host, daemon, "waiting", WAITING)
        wait_for_verdicts(host, 2 * DAYS + len(REPORTED) + 1)
        report(host, letter("old@gone.example", "ann", PITCH, 8)["text"].encode(), "ann", "spam")
        host.run("status")
        with outage():
            deliver(host, daemon, "backlog", letter("new@bare.example", "ann", WORK, 9, ELSEWHERE))
            daemon.stop()
    report(host, waiting, "ida", "spam")
    assert any((host.state_dir / "backlog").glob("*.v1"))
    return ids


def observe(host, dns):
    """What the release itself makes of the state on the next day."""
    host.set_clock(LATER)
    with host.daemon(dns) as daemon:
        count = len(list((host.folder / "delivered").iterdir()))
        wait_for_verdicts(host, count)
        seen = {"status": host.json("status")[0], "why": host.verdicts()}
        seen["check"] = host.checked("delivered")
        last, _ = NEXT_DAY["reported-in-the-spool"]
        eventually(lambda: verdict_of(scan(daemon, "reported-in-the-spool", last)) == "spam")
        given = {name: verdict_of(scan(daemon, name, mail)) for name, (mail, _) in NEXT_DAY.items()}
        assert given == {name: verdict for name, (_, verdict) in NEXT_DAY.items()}, given
        found = wait_for_verdicts(host, count + len(NEXT_DAY))
    fields = ("verdict", "score", "decided_by")
    return seen | {"next_day": {name: [found[name][f] for f in fields] for name in NEXT_DAY}}


def scores(folder, dns, code, model):
    host = Host(folder, LATER, settings="memory.enabled = false", code=code)
    for name, mail in TO_SCORE.items():
        (folder / "letters").mkdir(exist_ok=True)
        (folder / "letters" / f"{name}.eml").write_text(mail["text"])
    with host.daemon(dns, model) as daemon:
        for name, mail in TO_SCORE.items():
            scan(daemon, name, mail)
        found = wait_for_verdicts(host, len(TO_SCORE))
    return {
        "without_dns": host.checked("letters", "--model", model),
        "with_dns": {name: [found[name]["verdict"], found[name]["score"]] for name in TO_SCORE},
    }


@contextlib.contextmanager
def locked(state_dir):
    with contextlib.closing(sqlite3.connect(state_dir / "ledger.sqlite", timeout=60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def down(server):
    server.crash()
    yield
    server.start()


def main(checkout, version):
    code = os.pathsep.join(str(checkout / part) for part in ("core", "milter", "trainer"))
    with tempfile.TemporaryDirectory() as scratch, Unbound(RECORDS) as dns, PostgreSQL() as server:
        work, kept = Path(scratch), Path(scratch, "kept")
        record = {
            "later": LATER,
            "records": RECORDS,
            "to_score": TO_SCORE,
            "next_day": {name: mail for name, (mail, _) in NEXT_DAY.items()},
        }
        alone = Host(work / "sqlite", FIRST_DAY, code=code)
        fleet = Host(work / "postgresql", FIRST_DAY, code=code, url=server.url())
        for host, models, outage in (
            (alone, MODELS, lambda: locked(alone.state_dir)),
            (fleet, FLEET_MODELS, lambda: down(server)),
        ):
            ids, name = live(host, dns, models, outage), host.folder.name
            shutil.copytree(host.folder, kept / name, ignore=shutil.ignore_patterns("baleen.toml"))
            if host is fleet:
                (kept / "postgresql.sql").write_text(server.dump())
            record[name] = {"models": ids, **observe(host, dns)}
        record["scores"] = {
            name: scores(work / name, dns, code, kept / f"sqlite/state/models/{model}.model")
            for name, model in record["sqlite"]["models"].items()
        }
        (kept / "record.json").write_text(json.dumps(record, indent=1))
        # The large dictionary lets the models share the weights that they have in common.
        pack = ["tar", "--sort=name", "--numeric-owner", "-I", "xz --lzma2=preset=9e", "-C", kept]
        subprocess.run(
            [*pack, "-cf", Path(__file__).with_name(f"{version}.tar.xz"), "."], check=True
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2])
