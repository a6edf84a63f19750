"""Train the stacked residual recurrent network. This is the only module that imports PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from baleen_core.model.classifiers.interface import Array, Floats
from baleen_core.model.classifiers.recurrent import DIRECTIONS, FLOOR, Layer, Recurrent
from baleen_trainer.classifiers.binary import Labels
from baleen_trainer.classifiers.hyperparameters import Hyperparameters

BATCH = 32
# A few hundred messages are read more often than `epochs` says, to make this many updates.
MIN_UPDATES_PER_EPOCH = 20
# Small, so that a word which training never met says next to nothing.
FIRST_EMBEDDING_SPREAD = 0.01
MAX_GRADIENT = 1.0
_ROWS_AT_ONCE = 256


class Network(nn.Module):
    """The network that `Recurrent` serves."""

    def __init__(self, vocabulary: int, shape: Hyperparameters) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, shape.embedding)
        nn.init.normal_(self.embedding.weight, std=FIRST_EMBEDDING_SPREAD)
        outputs = DIRECTIONS * shape.units
        inputs = [shape.embedding] + [outputs + shape.embedding] * (shape.layers - 1)
        self.layers = nn.ModuleList(
            nn.LSTM(width, shape.units, bidirectional=True) for width in inputs
        )
        self.dropout = nn.Dropout(shape.dropout)
        self.output = nn.Linear(outputs, 1)

    def forward(self, ids: Tensor) -> Tensor:
        whole_words = self.dropout(torch.ones(*ids.T.shape, 1))
        words = self.dropout(self.embedding(ids.T)) * whole_words
        outputs, _ = self.layers[0](words)
        for layer in list(self.layers)[1:]:
            outputs, _ = layer(torch.cat([outputs, words], dim=-1))
        largest = outputs.masked_fill(ids.T[..., None] == 0, FLOOR).max(dim=0).values
        decisions: Tensor = self.output(largest)[:, 0] * (ids != 0).any(dim=1)
        return decisions

    def decide(self, ids: Array) -> Floats:
        with torch.no_grad():
            parts = [self(part) for part in torch.split(torch.from_numpy(ids), _ROWS_AT_ONCE)]
        return torch.cat(parts).numpy()

    def export(self) -> Recurrent:
        output = np.append(_array(self.output.weight), _array(self.output.bias))
        layers = tuple(_export_layer(layer) for layer in self.layers)
        return Recurrent(_array(self.embedding.weight).astype(np.float32), layers, output)


def train(
    ids: Array,
    positive: Labels,
    shape: Hyperparameters,
    *,
    vocabulary: int,
    epochs: int,
    seed: int,
) -> Network:
    """Fit a network with Adam. It is returned in double precision, in which it is served."""
    updates = epochs * max(MIN_UPDATES_PER_EPOCH, len(ids) // BATCH)
    with _reproducible(seed):
        network = Network(vocabulary, shape)
        adam = torch.optim.Adam(network.parameters(), shape.learning_rate, fused=True)
        decay = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, total_iters=updates)
        for batch in _batches(positive, updates, np.random.default_rng(seed)):
            loss = nn.functional.binary_cross_entropy_with_logits(
                network(torch.from_numpy(ids[batch])),
                torch.from_numpy(positive[batch]).float(),
            )
            adam.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT)
            adam.step()
            decay.step()
        adam.zero_grad()
    return network.double().eval()


def _batches(positive: Labels, count: int, rng: np.random.Generator) -> Array:
    """Return each batch's row numbers, half from each class so that the rarer one is learned."""
    # The few rows of a tuning split may all be of one class.
    classes = [np.flatnonzero(positive == label) for label in np.unique(positive)]
    needed = count * BATCH // len(classes)
    shares = []
    for rows in classes:
        passes = [rng.permutation(rows) for _ in range(-(-needed // len(rows)))]
        shares.append(np.concatenate(passes)[:needed].reshape(count, -1))
    return np.hstack(shares)


@contextmanager
def _reproducible(seed: int) -> Iterator[None]:
    """Use our own seed and one thread, since sums over threads vary with the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _export_layer(lstm: Any) -> Layer:
    inputs, states, input_biases, state_biases = (
        np.stack([_array(forward).T, _array(backward).T])
        for forward, backward in zip(*lstm.all_weights, strict=True)
    )
    return Layer(inputs, states, input_biases + state_biases)


def _array(parameter: Tensor) -> Array:
    return parameter.detach().numpy().copy()
