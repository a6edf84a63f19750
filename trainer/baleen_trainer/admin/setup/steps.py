"""Changes to a host, planned as data so that they can be shown before they are made.

`apply` makes all of them or none: after a failure, every file is put back and every server is
told so. Whatever it replaces or deletes is first copied to a folder of backups.
"""

import contextlib
import difflib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.files import write_atomically

TIMEOUT_SECONDS = 180  # A restart waits for the messages in flight.
FAILURES = (BaleenError, OSError, subprocess.TimeoutExpired)


def read(path: Path) -> str | None:
    """A file's text, which `Edit` writes back byte for byte, or None if there is no such file."""
    return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else None


def settings_lines(text: str) -> set[str]:
    """The lines of a settings file that are neither blank nor comments."""
    return {line.strip() for line in text.splitlines() if line.strip()[:1] not in ("", "#")}


@dataclass(frozen=True)
class Edit:
    """Give a file this text, or delete it. A file that exists keeps its owner and mode."""

    path: Path
    text: str | None
    mode: int = 0o644
    context: int | None = 2  # Unchanged lines to show around a change. None shows only the path.

    @property
    def needed(self) -> bool:
        return os.path.lexists(self.path) if self.text is None else self.text != read(self.path)

    def shown(self) -> Iterator[str]:
        old = read(self.path)
        yield f"{'Delete' if self.text is None else 'Write' if old is None else 'Edit'} {self.path}"
        if self.text is not None and self.context is not None:
            lines = ((old or "").splitlines(), self.text.splitlines())
            for line in list(difflib.unified_diff(*lines, n=self.context))[3:]:
                yield "    ..." if line.startswith("@@") else f"    {line.expandtabs()}"

    def make(self) -> None:
        if self.text is None:
            _delete(self.path)
            return
        path = self.path.resolve()
        old = path.stat() if path.exists() else None
        path.parent.mkdir(parents=True, exist_ok=True)
        data = self.text.encode(errors="surrogateescape")
        write_atomically(path, data, old.st_mode & 0o7777 if old else self.mode)
        if old:
            os.chown(path, old.st_uid, old.st_gid)


@dataclass(frozen=True)
class Action:
    """Something to run, and the line that shows it beforehand."""

    shown: str
    run: Callable[[], object]


def command(*words: str | Path) -> Action:
    """An action that raises BaleenError, with the program's complaint, if the program fails."""
    shown = shlex.join([Path(words[0]).name, *map(str, words[1:])])

    def run() -> None:
        done = subprocess.run(
            words, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
        if done.returncode:
            raise BaleenError(f"`{shown}` failed: {(done.stderr or done.stdout).strip()}")

    return Action(f"Run {shown}", run)


def optional(action: Action) -> Action:
    """The same action, whose failure is told and stops nothing."""

    def run() -> None:
        try:
            action.run()
        except FAILURES as error:
            print(f"baleen: {error}", file=sys.stderr)

    return Action(action.shown, run)


@dataclass
class Step:
    """Edits, then actions. `recovery` runs if the edits had to be put back."""

    edits: list[Edit] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    recovery: list[Action] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def shown(self) -> Iterator[str]:
        for edit in self.edits:
            if edit.needed:
                yield from edit.shown()
        yield from (action.shown for action in self.actions)


def apply(steps: Sequence[Step], backups: Path) -> None:
    """Carry out all the steps, or else take back those that were begun."""
    with contextlib.ExitStack() as failure:
        for step in steps:
            for action in reversed(step.recovery):
                failure.callback(optional(action).run)
            for edit in step.edits:
                # Even a file that needs no edit is put back, since an action may write it.
                failure.callback(optional(_back_up(edit, backups)).run)
                if edit.needed:
                    edit.make()
            for action in step.actions:
                action.run()
        failure.pop_all()


def _back_up(edit: Edit, backups: Path) -> Action:
    """Copy the file aside. The action puts it back."""
    path = edit.path.absolute() if edit.text is None else edit.path.resolve()
    if not os.path.lexists(path):
        return Action(f"Delete {path}", partial(_delete, path))
    copy, old = backups / path.relative_to("/"), path.lstat()
    backups.mkdir(0o700, parents=True, exist_ok=True)
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(path, copy, follow_symlinks=False)

    def restore() -> None:
        path.parent.mkdir(exist_ok=True)
        partial_copy = path.with_name(f".{path.name}.restored")
        shutil.copy2(copy, partial_copy, follow_symlinks=False)
        os.lchown(partial_copy, old.st_uid, old.st_gid)
        partial_copy.replace(path)

    return Action(f"Restore {path}", restore)


def _delete(path: Path) -> None:
    path.unlink(missing_ok=True)
    if path.parent.name == "baleen":
        with contextlib.suppress(OSError):  # It holds other files.
            path.parent.rmdir()
