"""The results of the checks. Every problem and warning comes with the way to mend it."""

from typing import Literal, NamedTuple

AS_ROOT = "run `sudo baleen doctor`"
SET_UP = "run `sudo baleen setup`"


class Finding(NamedTuple):
    level: Literal["ok", "skipped", "warning", "PROBLEM"]
    text: str
    mend: str = ""


def ok(text: str) -> Finding:
    return Finding("ok", text)


def skipped(text: str) -> Finding:
    return Finding("skipped", text)


def warning(text: str, mend: str) -> Finding:
    """A finding that mail is filtered, but not as well as it could be."""
    return Finding("warning", text, mend)


def problem(text: str, mend: str) -> Finding:
    """A finding that something which is meant to work doesn't."""
    return Finding("PROBLEM", text, mend)
