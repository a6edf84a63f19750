"""A configuration: the settings and models in force, as the supervisor hands them to its children.

Each part is a file in memory that every child maps. A model therefore takes its size once, however
many workers there are, and nothing done to the file on disk can disturb a scan.
"""

import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from baleen_core.files import memory_file
from baleen_core.model.model import Model
from baleen_core.settings import Settings


class Status(msgspec.Struct, frozen=True):
    """The settings, and how the last load went."""

    settings: Settings
    model_time: float  # When the model's file was written.
    model_refused: bool  # A newer model is on disk, and can't be used.
    settings_refused: bool


@dataclass(frozen=True)
class Configuration:
    status: Status
    model: Model
    kind_model: Model | None

    @classmethod
    def from_files(cls, descriptors: list[int]) -> Self:
        """Map the status, the model and, if there is one, the model of kinds."""
        status, model, *kind_model = map(mapped, descriptors)
        loaded = msgspec.json.decode(status, type=Status, dec_hook=lambda _, text: Path(text))
        return cls(
            loaded,
            Model.from_buffer(model, "model").for_budget(loaded.settings.max_fp),
            Model.from_buffer(kind_model[0], "kind_model") if kind_model else None,
        )


def status_file(status: Status) -> int:
    return memory_file(msgspec.json.encode(status, enc_hook=str))


def mapped(descriptor: int) -> mmap.mmap:
    """A read-only map that outlives the descriptor, and goes with its last reference."""
    return mmap.mmap(descriptor, 0, prot=mmap.PROT_READ)
