"""Turn what `--ham`, `--spam`, `--mailboxes` and `--index` name into labelled mail."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from baleen_core.errors import BaleenError
from baleen_core.terminal import printable
from baleen_trainer.sources import strays
from baleen_trainer.sources.index import read_index
from baleen_trainer.sources.mail import Mail, Skip, read_path
from baleen_trainer.sources.mailboxes import read_mailboxes
from baleen_trainer.sources.roles import Role, levels_of, role_of

if TYPE_CHECKING:
    from baleen_core.model.manifest import Source

Tell = Callable[[str], None]


def read_source(source: "Source", skip: Skip, tell: Tell) -> Iterator[Mail]:
    """Yield a source's mail with its labels, and `tell` which folders were chosen.

    Raise BaleenError if the path is missing, or if all its mail must first be exported by doveadm.
    """
    # Dovecot's own formats are named once each, rather than once for each of a million files.
    to_export: dict[str, list[str]] = {}

    def note(name: str, reason: str) -> None:
        if reason in (strays.DBOX, strays.ENCRYPTED):
            to_export.setdefault(reason, []).append(name)
        else:
            skip(name, reason)

    found = False
    try:
        for mail in _labelled(source, note, lambda line: tell(printable(line))):
            found = True
            yield mail
    except BaleenError:
        if not to_export:
            raise
    for reason, names in to_export.items():
        if not found:
            raise BaleenError(f"cannot read {source.path}: {reason}")
        skip(names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more", reason)


def _labelled(source: "Source", skip: Skip, tell: Tell) -> Iterator[Mail]:
    path = Path(source.path)
    if source.kind == "index":
        return read_index(path, skip)
    if source.kind == "mailboxes":
        return read_mailboxes(path, skip, tell)
    if source.kind == "spam":
        return (replace(mail, spam=True) for mail in read_path(path, skip))
    return (replace(mail, spam=False) for mail in read_path(path, skip, _not_junk(path, tell)))


def _not_junk(root: Path, tell: Tell) -> Callable[[PurePosixPath], bool]:
    """`--ham ~/Maildir` doesn't mean the Junk and Trash that Maildir++ keeps inside it."""
    told = set()

    def wanted(maildir: PurePosixPath) -> bool:
        if role_of(levels_of([maildir.name])) not in (Role.SPAM, Role.TRASH):
            return True
        if maildir not in told:
            told.add(maildir)
            tell(f"Not taken as ham: {maildir} in {root}")
        return False

    return wanted
