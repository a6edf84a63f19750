"""The settings of an SRRNN that a swarm tunes, and their place in its box."""

from dataclasses import dataclass
from typing import Self

from baleen_trainer.optimizers import search

DIMENSIONS = 5


@dataclass(frozen=True)
class Hyperparameters:
    """What the swarm tunes. The defaults are the middle of its box, where it starts."""

    layers: int = 2
    units: int = 16
    embedding: int = 32
    learning_rate: float = 0.015
    dropout: float = 0.35

    @classmethod
    def at(cls, position: search.Floats) -> Self:
        layers, units, embedding, learning_rate, dropout = position.tolist()
        return cls(
            layers=cls.layers + (layers > 0.5),
            units=round(cls.units * (1 + units / 2)),
            embedding=round(cls.embedding * (1 + embedding / 2)),
            learning_rate=cls.learning_rate * 2**learning_rate,
            dropout=cls.dropout * (1 + dropout / 2),
        )
