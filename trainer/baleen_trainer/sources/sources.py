"""Turn what `--ham`, `--spam`, `--mailboxes` and `--index` name into labelled mail."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.settings.imap import is_url
from baleen_core.store.folder_roles import Role, SpecialUse, levels_of, role_of
from baleen_core.terminal import printable
from baleen_trainer.phrases import message_count
from baleen_trainer.sources import not_mail
from baleen_trainer.sources.index import read_index
from baleen_trainer.sources.labels import filed_under
from baleen_trainer.sources.mail import Mail, Skip, is_folder, read_path
from baleen_trainer.sources.mailboxes import read_mailboxes, read_sent_folders
from baleen_trainer.sources.special_use import ask_dovecot
from baleen_trainer.sources.wrappers import unwrapped

if TYPE_CHECKING:
    from baleen_core.model.manifest import Source
    from baleen_trainer.sources.imap.reading import Reader

Tell = Callable[[str], None]
# The settings say how to log in to an account. They are read only if one is named.
GetSettings = Callable[[], Settings]


def read_source(
    source: "Source",
    skip: Skip,
    tell: Tell,
    beside: Sequence["Source"] = (),
    settings: GetSettings = Settings,
) -> Iterator[Mail]:
    """Yield a source's mail with its labels, and `tell` which folders were chosen.

    `beside` are the run's other sources. Mail that another filter wrapped comes out as it arrived.
    Raise BaleenError if the path is missing, or if all its mail must first be exported by doveadm.
    """
    if is_url(source.path):
        for mail in _from_server(source, on_server(source.path, settings, skip, tell), beside):
            yield _as_it_arrived(mail)
        return
    # Dovecot's own formats are named once each, rather than once for each of a million files.
    to_export: dict[str, list[str]] = {}

    def note(name: str, reason: str) -> None:
        if reason in (not_mail.DBOX, not_mail.ENCRYPTED):
            to_export.setdefault(reason, []).append(name)
        else:
            skip(name, reason)

    found = False
    try:
        for mail in _labelled(source, note, lambda line: tell(printable(line)), beside):
            found = True
            yield _as_it_arrived(mail)
    except BaleenError:
        if not to_export:
            raise
    for reason, names in to_export.items():
        if not found:
            raise BaleenError(f"cannot read {source.path}: {reason}")
        skip(names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more", reason)


def read_store(store: Path | str, skip: Skip, settings: GetSettings) -> Iterator[Mail]:
    """All the mail at a path or an IMAP URL, without labels."""
    if is_url(store):
        return on_server(str(store), settings, skip).everything()
    return read_path(store, skip)


def read_only(
    store: Path | str, skip: Skip, tell: Tell, *, spam: bool, settings: GetSettings
) -> Iterator[Mail]:
    """The mail in a store, less whatever its folders or labels give the other label."""
    if is_url(store):
        reader = on_server(str(store), settings, skip, tell)
        return reader.everything() if spam else reader.without_junk()
    path = Path(store)
    mails = read_path(path, skip) if spam else _without_junk(path, skip, tell, ())
    return _as_named(mails, path, tell, spam=spam, takes_spam=False)


def read_sent(source: "Source", settings: GetSettings) -> Iterator[Mail]:
    """The mail in a source's Sent folders, or at least its headers."""
    if is_url(source.path):
        return on_server(source.path, settings, lambda name, reason: None).sent_headers()
    return read_sent_folders(Path(source.path), source.special_use)


def on_server(url: str, settings: GetSettings, skip: Skip, tell: Tell | None = None) -> "Reader":
    """A reader of the mail at an IMAP URL. Unless given `tell`, it talks on standard error."""
    from baleen_trainer.sources.imap.reading import Reader  # The library takes a while to import.

    say = tell or partial(print, file=sys.stderr)
    return Reader(url, settings(), skip, lambda line: say(printable(line)))


def _as_it_arrived(mail: Mail) -> Mail:
    raw = unwrapped(mail.raw)
    return mail if raw is mail.raw else replace(mail, raw=raw)


def _from_server(source: "Source", reader: "Reader", beside: Sequence["Source"]) -> Iterator[Mail]:
    named_spam = [other.path for other in beside if other.kind == "spam" and is_url(other.path)]
    if source.kind == "mailboxes":
        return reader.labelled(named_spam)
    spam = source.kind == "spam"
    mails = reader.everything() if spam else reader.without_junk(named_spam)
    return (replace(mail, spam=spam) for mail in mails)


def _labelled(
    source: "Source", skip: Skip, tell: Tell, beside: Sequence["Source"]
) -> Iterator[Mail]:
    path = Path(source.path)
    if source.kind == "index":
        return read_index(path, skip)
    if source.kind == "spam":
        return _as_named(read_path(path, skip), path, tell, spam=True)
    special_use = (ask_dovecot() or source.special_use) if is_folder(path) else ()
    # Of two options that cover a folder, the one that names it more closely decides.
    spam = [Path(other.path) for other in beside if other.kind == "spam"]
    inside = [named for named in spam if path in named.parents]
    if source.kind == "mailboxes":
        return read_mailboxes(path, skip, tell, special_use, inside)
    mails = _without_junk(path, skip, tell, special_use)
    if inside:
        mails = (m for m in mails if not any(map(Path(m.folder).is_relative_to, inside)))
    found = _as_named(mails, path, tell, spam=False)
    return (mail for mail in found if not mail.spam) if path in spam else found


def _as_named(
    mails: Iterable[Mail], path: Path, tell: Tell, *, spam: bool, takes_spam: bool = True
) -> Iterator[Mail]:
    """Label mail as the option says, unless it is a whole account with labels of its own.

    An export in which no label agrees with the option is a part that somebody chose on purpose.
    """
    agreeing = (Role.SPAM,) if spam else (Role.HAM, Role.UNSURE)
    whole_account = False
    held: list[Mail] = []
    overruled: Counter[str] = Counter()
    for mail in mails:
        if not mail.labels or filed_under(mail.labels)[0] in agreeing:
            whole_account |= bool(mail.labels)
            yield replace(mail, spam=spam)
        else:
            held.append(mail)
        while whole_account and held:
            other = held.pop()
            role, label = filed_under(other.labels)
            taken = takes_spam and role is Role.SPAM
            overruled[f"{'Taken as spam' if taken else 'Left out'}: {label}"] += 1
            if taken:
                yield replace(other, spam=True)
    yield from (replace(mail, spam=spam) for mail in held)
    for what, count in overruled.items():
        tell(f"{what} in {path}, {message_count(count)}")


def _without_junk(root: Path, skip: Skip, tell: Tell, special_use: SpecialUse) -> Iterator[Mail]:
    """The mail at `root`, less the Junk and Trash inside it, which `--ham` doesn't mean."""

    @cache
    def wanted(folder: PurePosixPath) -> bool:
        if role_of(levels_of([folder.name]), special_use) not in (Role.SPAM, Role.TRASH):
            return True
        tell(f"Not taken as ham: {folder} in {root}")
        return False

    @cache
    def lies_outside(folder: str) -> bool:
        below = PurePosixPath(folder.removeprefix(str(root)).lstrip("/#"))
        return not folder.startswith(str(root)) or all(map(wanted, [below, *below.parents]))

    return (m for m in read_path(root, skip, wanted) if m.labels or lies_outside(m.folder))
