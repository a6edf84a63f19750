"""Checking that the confined process that reads PDFs and archives can start on this host."""

from collections.abc import Iterator

from baleen_core.message.containers import opening
from baleen_trainer.admin.doctor.findings import Finding, ok, problem


def check() -> Iterator[Finding]:
    if fault := opening.fault():
        yield problem(
            f"PDFs and archives go unread: {fault}",
            "install the system's libarchive and libseccomp, as with `apt install libarchive13`",
        )
    else:
        yield ok("PDFs and archives are read in a confined process")
