"""A multilayer perceptron whose structure and weights a swarm finds, by mean squared error."""

from typing import Any

import numpy as np

from baleen_core.model.classifiers import Classifier
from baleen_core.model.classifiers.interface import Array, Floats
from baleen_core.model.classifiers.perceptron import Perceptron
from baleen_core.model.classifiers.scaled import Scaled
from baleen_trainer.classifiers.binary import BinaryClassifier, Labels, draw_seed
from baleen_trainer.classifiers.scaling import fit_scaling
from baleen_trainer.optimizers import minimize, search

# The edge of the search box stands for these weights. The first layer's are divided by the
# length of a typical row, so that its units are not saturated however many columns there are.
INPUT_REACH = 2.0
HIDDEN_REACH = 2.0
OUTPUT_REACH = 4.0
# The share of that which first weights have. Large ones would stay behind as noise.
FIRST_WEIGHTS = 0.1


class SwarmMLP(BinaryClassifier):
    """Up to `max_layers` hidden layers of up to `max_units` each, found by the named optimizer.

    `alpha` charges for the squares of the weights, as in scikit-learn's own perceptron.
    After `fit`, `hidden_layer_sizes_` is the structure and `history_` the cost by generation.
    """

    def __init__(
        self,
        optimizer: str = "goa",
        *,
        max_layers: int = 2,
        max_units: int = 8,
        alpha: float = 5e-5,
        population: int = 30,
        generations: int = 5000,
        logarithm: bool = True,
        random_state: Any = None,
    ) -> None:
        self.optimizer = optimizer
        self.max_layers = max_layers
        self.max_units = max_units
        self.alpha = alpha
        self.population = population
        self.generations = generations
        self.logarithm = logarithm
        self.random_state = random_state

    def _learn(self, rows: Floats, positive: Labels) -> None:
        if self.max_layers < 1 or self.max_units < 1:
            raise ValueError("max_layers and max_units must be at least 1")
        self.scaling_ = fit_scaling(rows, logarithm=self.logarithm, min_max=True)
        scaled = self.scaling_.apply(rows)
        genome = Genome(scaled, self.max_layers, self.max_units)
        rng = np.random.default_rng(draw_seed(self.random_state))
        fitness: search.Fitness = SquaredError(genome, scaled, positive, self.alpha)
        if self.optimizer == "goa":
            fitness = StructureOrWeights(fitness, genome, rng)
        found = minimize(
            self.optimizer,
            fitness,
            genome.size,
            population=self.population,
            generations=self.generations,
            seed=rng,
            start=genome.first_positions(self.population, rng),
        )
        self.network_ = genome.network(found.best)
        self.hidden_layer_sizes_ = tuple(layer.shape[1] for layer in self.network_.layers[:-1])
        self.history_ = found.history

    def _decide(self, rows: Floats) -> Floats:
        return self.export().decide(rows)

    def export(self) -> Classifier:
        return Scaled(self.scaling_, self.network_)


class Genome:
    """Translates a swarm's positions into networks.

    A position holds each hidden layer's width, then the weights of the largest network. A narrower
    layer uses the first of its weights. A later layer of width zero is left out.
    """

    def __init__(self, rows: Floats, max_layers: int, max_units: int) -> None:
        self.max_layers = max_layers
        self._max_units = max_units
        row_length = np.sqrt(np.square(rows).sum(axis=1).mean()) or 1.0
        self._reaches = [INPUT_REACH / row_length, *[HIDDEN_REACH] * (max_layers - 1), OUTPUT_REACH]
        self._shapes = [
            (rows.shape[1] + 1, max_units),
            *[(max_units + 1, max_units)] * (max_layers - 1),
            (max_units + 1, 1),
        ]
        self._edges = np.cumsum([max_layers, *(inputs * units for inputs, units in self._shapes)])
        self.size = int(self._edges[-1])

    def first_positions(self, members: int, rng: np.random.Generator) -> Floats:
        """Positions with any structure and small weights."""
        positions = rng.uniform(search.LOW, search.HIGH, (members, self.size))
        positions[:, self.max_layers :] *= FIRST_WEIGHTS
        return positions

    def widths(self, positions: search.Floats) -> Array:
        """Return the layers' widths: at least 1 for the first, and 0 for a layer left out."""
        genes = positions[..., : self.max_layers].copy()
        genes[..., 0] = (genes[..., 0] - search.LOW) / search.SPAN
        widths: Array = np.ceil(genes.clip(min=0) * self._max_units).astype(int)
        widths[..., 0] = np.maximum(widths[..., 0], 1)
        return widths

    def network(self, position: search.Floats) -> Perceptron:
        layers: list[Floats] = []
        for number, width in enumerate([*self.widths(position), 1]):
            if width:
                genes = position[self._edges[number] : self._edges[number + 1]]
                weights = self._reaches[number] * genes.reshape(self._shapes[number])[:, :width]
                if layers:
                    weights = np.concatenate([weights[: layers[-1].shape[1]], weights[-1:]])
                layers.append(weights)
        return Perceptron(tuple(layers))


class SquaredError:
    """Each network's mean squared error, in single precision for speed, plus the weight charge."""

    def __init__(self, genome: Genome, rows: Floats, positive: Labels, alpha: float) -> None:
        self._genome = genome
        self._alpha = alpha
        self._inputs = np.vstack([rows.T, np.ones(len(rows))]).astype(np.float32)
        self._signs = np.where(positive, 1, -1).astype(np.float32)

    def __call__(self, positions: search.Floats) -> search.Floats:
        networks = [self._genome.network(position).layers for position in positions]
        # The first layers are nearly all the work, and one product does them together.
        first_layers = np.hstack([layers[0] for layers in networks], dtype=np.float32)
        first_outputs = np.tanh(first_layers.T @ self._inputs)
        decisions = np.empty((len(networks), len(self._signs)), dtype=np.float32)
        end = 0
        for member, (first, *later) in enumerate(networks):
            start, end = end, end + first.shape[1]
            decisions[member] = _forward(later, first_outputs[start:end])
        # The logistic function of x is (1 + tanh(x / 2)) / 2.
        errors = np.square(np.tanh(decisions / 2) - self._signs).mean(axis=1) / 4
        sizes = np.array([sum(np.vdot(layer, layer) for layer in layers) for layers in networks])
        costs: search.Floats = errors + self._alpha * sizes
        return costs


def _forward(layers: list[Floats], outputs: search.Floats) -> search.Floats:
    for number, layer in enumerate(layers):
        weights = layer.T.astype(np.float32)
        outputs = np.dot(weights[:, :-1], np.tanh(outputs) if number else outputs) + weights[:, -1:]
    return outputs


class StructureOrWeights:
    """The GOA paper's rule: a move changes the structure or the weights, with equal chance."""

    def __init__(self, fitness: search.Fitness, genome: Genome, rng: np.random.Generator) -> None:
        self._fitness = fitness
        self._genome = genome
        self._rng = rng
        self._best: search.Floats | None = None
        self._best_cost = np.inf

    def __call__(self, positions: search.Floats) -> search.Floats:
        changed = np.ones(len(positions), dtype=bool)
        if self._best is not None:
            cut = self._genome.max_layers
            structural = self._rng.random(len(positions)) < 0.5
            positions[structural, cut:] = self._best[cut:]
            positions[~structural, :cut] = self._best[:cut]
            rebuilt = (self._genome.widths(positions) != self._genome.widths(self._best)).any(
                axis=1
            )
            changed = rebuilt | ~structural
        costs = np.full(len(positions), self._best_cost)
        if changed.any():
            costs[changed] = self._fitness(positions[changed])
        if costs.min() < self._best_cost:
            self._best, self._best_cost = positions[costs.argmin()].copy(), costs.min()
        return costs
