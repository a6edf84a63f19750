"""The model in use, the ones before it, and the pin that stops promotion.

`current.model` is only ever replaced whole, by a file that has just loaded, and after the model
that it replaces is safe in the store. So a crash at any point leaves a working model, and at worst
a stored model that never served.
"""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from baleen_core.errors import BaleenError
from baleen_core.files import write_atomically
from baleen_core.model.manifest import Source
from baleen_core.model.model import STARTER, Model, ModelError
from baleen_core.store.directory import as_owner, locked, make_directory, prepare

CURRENT = "current.model"
KEPT_MODELS = 10
_FILE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"


class Entry(msgspec.Struct, frozen=True):
    """A model in the store. `replaced` is the one that a rollback returns to."""

    id: Annotated[str, msgspec.Meta(pattern=_FILE_NAME)]
    trained: float
    reason: str
    replaced: str | None


class _Catalogue(msgspec.Struct):
    version: Literal[1] = 1
    pinned: str | None = None
    entries: list[Entry] = []
    awaited: tuple[Source, ...] = ()

    def find(self, model_id: str | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == model_id), None)


class ModelStore:
    """The models in a state directory. Changes are made under a lock."""

    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.current_path = state_dir / CURRENT
        self._folder = state_dir / "models"
        self._catalogue_path = self._folder / "catalogue.json"

    def in_use(self) -> Path:
        """Return the site's current model, or else the starter."""
        return self.current_path if self.current_path.exists() else STARTER

    def load_in_use(self) -> Model:
        """Load the model that `in_use` names, or raise ModelError."""
        if self.in_use() == STARTER:
            return Model.load(STARTER)
        with as_owner(self.state_dir):
            return Model.load(self.current_path)

    def current(self) -> Model | None:
        """Return the current model, unless there is none that loads."""
        with as_owner(self.state_dir):
            try:
                return Model.from_buffer(self.current_path.read_bytes(), str(self.current_path))
            except (FileNotFoundError, ModelError):
                return None

    @property
    def pinned(self) -> str | None:
        with as_owner(self.state_dir):
            return self._read().pinned

    @property
    def awaited(self) -> tuple[Source, ...]:
        """Sources that had no mail yet when `baleen train` was told of them."""
        with as_owner(self.state_dir):
            return self._read().awaited

    def await_mail(self, sources: tuple[Source, ...]) -> None:
        """Store the sources that `awaited` gives."""
        with self._locked() as (catalogue, _):
            catalogue.awaited = sources
            self._write(catalogue)

    def entries(self) -> list[Entry]:
        """Return the models in the store, oldest first."""
        if not self.state_dir.exists():
            return []
        with self._locked() as (catalogue, _):
            return catalogue.entries

    def load(self, model_id: str) -> Model:
        """Return a stored model, by its id or the start of it."""
        with self._locked() as (catalogue, _):
            return self._load(_choose(catalogue, model_id))

    def promote(self, model: Model, reason: str, starter: Model | None = None) -> None:
        """Make `model` the current one, unless another is pinned. Keep any `starter` before it."""
        with self._locked() as (catalogue, current_id):
            if catalogue.pinned not in (None, model.manifest.id):
                raise BaleenError(
                    f"model {catalogue.pinned} is pinned; `baleen models unpin` lets it be replaced"
                )
            if starter:
                current_id = starter.manifest.id
                self._keep(catalogue, starter, Entry(current_id, time.time(), "the starter", None))
            same = catalogue.find(current_id) if model.manifest.id == current_id else None
            replaced = same.replaced if same else current_id
            entry = Entry(model.manifest.id, time.time(), reason, replaced)
            self._keep(catalogue, model, entry)
            self._serve(entry)
            self._prune(catalogue, entry)

    def follow(self, model: Model, *, trained: float, reason: str, pinned: bool) -> None:
        """Take on the model and the pin that another host of the fleet has chosen."""
        with self._locked() as (catalogue, current_id):
            model_id = model.manifest.id
            entry = catalogue.find(model_id) or Entry(model_id, trained, reason, current_id)
            catalogue.pinned = model_id if pinned else None
            self._keep(catalogue, model, entry)
            if model_id != current_id:
                self._serve(entry)
                self._prune(catalogue, entry)

    def pin(self, model_id: str | None = None) -> Entry:
        """Serve a stored model, by default the current one, until `unpin`."""
        with self._locked() as (catalogue, current_id):
            if not (wanted := model_id or current_id):
                raise BaleenError("there is no current model to pin")
            entry = _choose(catalogue, wanted)
            if entry.id != current_id:
                self._serve(entry)
            catalogue.pinned = entry.id
            self._write(catalogue)
            return entry

    def unpin(self) -> None:
        with self._locked() as (catalogue, _):
            catalogue.pinned = None
            self._write(catalogue)

    def roll_back(self) -> Entry:
        """Serve the model that the current one replaced. A pin moves with it."""
        with self._locked() as (catalogue, current_id):
            if current := catalogue.find(current_id):
                entry = catalogue.find(current.replaced)
            else:  # The current model is missing or damaged.
                entry = catalogue.entries[-1] if catalogue.entries else None
            if entry is None:
                raise BaleenError("there is no earlier model in the store")
            self._serve(entry)
            if catalogue.pinned:
                catalogue.pinned = entry.id
                self._write(catalogue)
            return entry

    @contextlib.contextmanager
    def _locked(self) -> Iterator[tuple[_Catalogue, str | None]]:
        """Lock the store, and give its catalogue and the current model's id."""
        try:
            prepare(self.state_dir)
            with as_owner(self.state_dir):
                make_directory(self._folder)
                with locked(self._folder / "lock"):
                    catalogue = self._read()
                    yield catalogue, self._keep_current(catalogue)
        except OSError as error:
            raise BaleenError(f"cannot use the models in {self.state_dir}: {error}") from error

    def _keep_current(self, catalogue: _Catalogue) -> str | None:
        """Keep a model that was copied into place, so that it too can be returned to."""
        model = self.current()
        if model is None:
            return None
        if catalogue.find(model.manifest.id) is None:
            before = catalogue.entries[-1].id if catalogue.entries else None
            trained = self.current_path.stat().st_mtime
            self._keep(catalogue, model, Entry(model.manifest.id, trained, "copied in", before))
        return model.manifest.id

    def _keep(self, catalogue: _Catalogue, model: Model, entry: Entry) -> None:
        if not re.fullmatch(_FILE_NAME, entry.id):
            raise ModelError(f"{entry.id!r} is not a model id")
        write_atomically(self._path(entry), model.to_bytes())
        if entry not in catalogue.entries:
            catalogue.entries = [old for old in catalogue.entries if old.id != entry.id] + [entry]
        self._write(catalogue)

    def _serve(self, entry: Entry) -> None:
        """Make a stored model the current one."""
        staged = self._folder / "staged"
        write_atomically(staged, self._load(entry).to_bytes())
        os.utime(staged, (entry.trained, entry.trained))  # A model's age is its file's.
        staged.replace(self.current_path)

    def _prune(self, catalogue: _Catalogue, current: Entry) -> None:
        """Keep the newest models, and clear away files that a crash left."""
        kept = {current.id, current.replaced, *(e.id for e in catalogue.entries[-KEPT_MODELS:])}
        catalogue.entries = [entry for entry in catalogue.entries if entry.id in kept]
        self._write(catalogue)
        for path in [*self._folder.glob("*.model"), *self._folder.glob(".*")]:
            if path.stem not in kept:
                path.unlink()

    def _path(self, entry: Entry) -> Path:
        return self._folder / f"{entry.id}.model"

    def _load(self, entry: Entry) -> Model:
        return Model.from_buffer(self._path(entry).read_bytes(), str(self._path(entry)))

    def _read(self) -> _Catalogue:
        try:
            return msgspec.json.decode(self._catalogue_path.read_bytes(), type=_Catalogue)
        except FileNotFoundError:
            return _Catalogue()
        except (OSError, msgspec.DecodeError, UnicodeError) as error:
            raise BaleenError(f"cannot read {self._catalogue_path}: {error}") from error

    def _write(self, catalogue: _Catalogue) -> None:
        write_atomically(self._catalogue_path, msgspec.json.encode(catalogue))


def _choose(catalogue: _Catalogue, start: str) -> Entry:
    found = [entry for entry in catalogue.entries if entry.id.startswith(start)]
    if len(found) != 1:
        how_many = "several models in the store match" if found else "no model in the store matches"
        raise BaleenError(f"{how_many} {start!r}; see `baleen models list`")
    return found[0]
