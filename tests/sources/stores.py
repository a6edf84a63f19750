"""Small mail stores, and a way to read them that keeps what was skipped and told."""

import io
import tarfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from baleen_core.model.manifest import Source
from baleen_trainer.sources.sources import read_source

EXPORTS = Path(__file__).parent / "exports"
ENVELOPE = b"From ann@example.org Tue Mar  5 10:00:00 2024\n"


def letter(subject, body="Some text.\n", headers=""):
    return f"{headers}From: ann@example.org\nSubject: {subject}\n\n{body}".encode()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def maildir(folder, *subjects, flags="S"):
    for part in ("cur", "new", "tmp"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, subject in enumerate(subjects, start=len(list((folder / "cur").iterdir()))):
        put(folder / "cur" / f"{1700000000 + number}.M1P1.host:2,{flags}", letter(subject))
    return folder


def mbox(*raws):
    return b"".join(ENVELOPE + raw + b"\n" for raw in raws)


def wrapped(raw, kind="message/rfc822; x-spam-type=original", headers=""):
    """As SpamAssassin's `report_safe` wraps a message, with its German template."""
    return (
        f"{headers}Received: from localhost by mx\n\twith SpamAssassin (version 4.0.1)\n"
        'Subject: *****SPAM*****\nContent-Type: multipart/mixed; boundary="--=_%d"\n\n'
        "----=_%d\nContent-Type: text/plain\n\nSoftware zur Erkennung von Spam hat geprüft.\n\n"
        f"----=_%d\nContent-Type: {kind}\n\n%b\n----=_%d--\n\n"
    ).encode() % (len(raw), len(raw), len(raw), raw, len(raw))


def tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


@dataclass
class Read:
    mails: list = field(default_factory=list)
    skipped: dict = field(default_factory=dict)
    told: list = field(default_factory=list)

    @property
    def raws(self):
        return [mail.raw for mail in self.mails]

    @property
    def labels(self):
        return {_subject(mail.raw): mail.spam for mail in self.mails}

    @property
    def subjects(self):
        return [_subject(raw) for raw in self.raws]

    @property
    def reason(self):
        (reason,) = self.skipped.values()
        return reason


def read(path, kind="ham"):
    result = Read()
    source = Source(kind, str(path))
    result.mails += read_source(source, result.skipped.__setitem__, result.told.append)
    return result


def _subject(raw):
    return raw.partition(b"Subject: ")[2].splitlines()[0].decode()
