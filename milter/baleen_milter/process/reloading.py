"""Keeping the settings and models current, in the supervisor.

Models and lists are taken when their files change. Settings are read again only when asked,
because a file caught half saved can be valid and wrong. At start-up a failure, other than a list's,
is a `BaleenError`. Later it is logged and counted, and the last good value stays in force.
"""

import logging
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from baleen_core.errors import BaleenError
from baleen_core.model.model import STARTER
from baleen_core.settings import Settings
from baleen_core.store.models import ModelStore
from baleen_milter.process import models
from baleen_milter.process.configuration import Status, status_file
from baleen_milter.process.list_watch import ListWatch
from baleen_milter.process.models import Loaded, Stamp
from baleen_milter.scan.advice import warnings_for
from baleen_milter.scan.counters import Counters

logger = logging.getLogger(__name__)

NEED_RESTART = ("socket", "metrics", "workers", "state_dir")


def model_path(settings: Settings, in_use: Path | None = None) -> Path:
    """The model to load: the one in the settings, the site's own, or else the starter.

    If the site's own is `in_use` and disappears, that is an error and no return to the starter.
    """
    if settings.model:
        return settings.model
    current = ModelStore(settings.state_dir).current_path
    try:
        return current if current == in_use or current.exists() else STARTER
    except OSError:  # It may well be there, so loading it must fail aloud.
        return current


class Reloader:
    """Loads the settings, lists and models, and makes a configuration of them for the children.

    `number` rises with each configuration, and `files` are the descriptors of the latest.
    """

    def __init__(
        self, settings: Settings, read_settings: Callable[[], Settings], counters: Counters
    ) -> None:
        self.settings = settings
        self.number = 0
        self._read_settings = read_settings
        self._counters = counters
        self._model_refused = self._kind_refused = self._settings_refused = False
        self._stamps = self._stamp_models()
        self.model = self._first_model()
        self._kind_model: Loaded | None = None
        if settings.kind_model:
            self._kind_model = models.load(settings.kind_model, names_kinds=True)
        self._lists = ListWatch(counters)
        self._lists.follow(settings)
        self._status = -1
        self._warned: list[str] = []
        self._publish()

    @property
    def files(self) -> list[int]:
        kinds = [self._kind_model.descriptor] if self._kind_model else []
        return [self._status, self.model.descriptor, *kinds]

    @property
    def is_unsettled(self) -> bool:
        """Whether a list's file has changed, and waits for a second look."""
        return self._lists.is_unsettled

    def check_files(self) -> None:
        """Take the lists or the models anew if a file of theirs has changed."""
        if self._lists.refresh():
            self._publish()
        for path, stamp in self._stamps.items():
            if models.stamp(path) != stamp:
                self._take_models()
                return

    def reload(self) -> None:
        """Read the settings, the lists and the models again."""
        try:
            self.settings = self._keeping_fixed(self._read_settings())
            self._settings_refused = False
        except BaleenError as error:
            logger.error("%s; the old settings stay in force", error)
            self._counters.count("errors", "settings")
            self._settings_refused = True
        self._lists.follow(self.settings)
        self._take_models()

    def _first_model(self) -> Loaded:
        path = model_path(self.settings)
        if self.settings.model or path == STARTER:
            return models.load(path, names_kinds=False)
        # Nobody named this file, so refusing to start would only leave the mail unwatched.
        loaded = self._attempt(path, "using the starter model", names_kinds=False)
        self._model_refused = loaded is None
        return loaded or models.load(STARTER, names_kinds=False)

    def _stamp_models(self) -> dict[Path, Stamp]:
        """The state of the files in which a new model may appear."""
        settings = self.settings
        paths = settings.model or ModelStore(settings.state_dir).current_path, settings.kind_model
        return {path: models.stamp(path) for path in paths if path}

    def _take_models(self) -> None:
        self._stamps = self._stamp_models()  # First, so that a write during the load is noticed.
        path, kind_path = model_path(self.settings, self.model.path), self.settings.kind_model
        loaded = self._attempt(path, "keeping the old model", names_kinds=False)
        self._model_refused = loaded is None
        if loaded:
            os.close(self.model.descriptor)
            self.model = loaded
        if kind_path:
            loaded = self._attempt(kind_path, "keeping the old kind_model", names_kinds=True)
        self._kind_refused = bool(kind_path) and loaded is None
        if not self._kind_refused:
            if self._kind_model:
                os.close(self._kind_model.descriptor)
            self._kind_model = loaded if kind_path else None
        self._publish()

    def _attempt(self, path: Path, instead: str, *, names_kinds: bool) -> Loaded | None:
        try:
            return models.load(path, names_kinds=names_kinds)
        except BaleenError as error:
            logger.error("%s; %s", error, instead)
            self._counters.count("errors", "model")
            return None

    def _keeping_fixed(self, new: Settings) -> Settings:
        """The new settings, but with the old values of those that need a restart."""
        fixed = {name: getattr(self.settings, name) for name in NEED_RESTART}
        for name, value in fixed.items():
            if getattr(new, name) != value:
                logger.warning("the new `%s` takes effect at the next start", name)
        try:
            return msgspec.structs.replace(new, **fixed)
        except ValueError as error:
            raise BaleenError(str(error)) from error

    def _publish(self) -> None:
        """Make the next configuration, and log any new warnings about it."""
        refused = self._model_refused or self._kind_refused
        settings, faulty = self._lists.merged(self.settings), self._lists.faulty
        status = Status(settings, self.model.written, refused, self._settings_refused or faulty)
        old, self._status = self._status, status_file(status)
        if old >= 0:
            os.close(old)
        self.number += 1
        warnings = warnings_for(settings, self.model.manifest)
        for warning in warnings:
            if warning not in self._warned:
                logger.warning("%s", warning)
        self._warned = warnings
