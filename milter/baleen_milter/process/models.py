"""Loading a model for the daemon: check it, copy it to memory, and notice when its file changes.

A model that fails any check raises a `BaleenError` that names the file.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from baleen_core.files import memory_file
from baleen_core.message import parse
from baleen_core.model.manifest import VERDICT_LABELS, Manifest
from baleen_core.model.model import Model, ModelError

LABEL = re.compile(r"[A-Za-z0-9_-]{1,32}")  # It goes into a header and the log.
TRIAL_MESSAGE = b"From: a@example.org\nSubject: A trial\n\nEvery model scores this first.\n"

Stamp = tuple[Path, int, int, int, int] | tuple[Path]


@dataclass(frozen=True)
class Loaded:
    """A checked model. `descriptor` is its copy in memory, which the holder must close."""

    path: Path
    descriptor: int
    manifest: Manifest
    written: float


def stamp(path: Path) -> Stamp:
    """A value that changes whenever the file is written, replaced, removed or made readable."""
    try:
        status = path.stat()
    except OSError:
        return (path,)
    return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def load(path: Path, *, names_kinds: bool) -> Loaded:
    """Load a model of ham and spam or, with `names_kinds`, one of two kinds of spam."""
    model = Model.load(path)
    if fault := _wrong_labels(model.manifest.labels, names_kinds) or _failed_trial(model):
        raise ModelError(f"cannot use the model {path}: {fault}")
    try:
        written = path.stat().st_mtime
        return Loaded(path, memory_file(model.to_bytes()), model.manifest, written)
    except OSError as error:
        raise ModelError(f"cannot load the model {path}: {error.strerror}") from error


def _wrong_labels(labels: tuple[str, str], names_kinds: bool) -> str:
    if not all(map(LABEL.fullmatch, labels)):
        return "its labels are not plain words"
    if names_kinds == (labels == VERDICT_LABELS):
        setting = "model" if names_kinds else "kind_model"
        return f"it tells {' from '.join(labels)}, so it belongs in the setting `{setting}`"
    return ""


def _failed_trial(model: Model) -> str:
    try:
        model.score(parse(TRIAL_MESSAGE))
    except Exception as error:  # noqa: BLE001 - whatever it is, every scan would meet it too.
        return f"it fails on a trial message ({error})"
    return ""
