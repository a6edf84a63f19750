"""Population optimizers by name, and `minimize`, which runs one. See `search` for the interface."""

import numpy as np

from baleen_trainer.optimizers import rivals
from baleen_trainer.optimizers.ants import aco
from baleen_trainer.optimizers.bees import abc
from baleen_trainer.optimizers.differential import de
from baleen_trainer.optimizers.fruit_flies import iffo
from baleen_trainer.optimizers.grasshoppers import goa
from baleen_trainer.optimizers.particles import pso
from baleen_trainer.optimizers.search import Fitness, Floats, Optimizer, Search
from baleen_trainer.optimizers.whales import woa

OPTIMIZERS: dict[str, Optimizer] = {
    "woa": woa,
    "bde": de,
    "abc": abc,
    "aco": aco,
    "pso": pso,
    "goa": goa,
    "iffo": iffo,
    "alo": rivals.alo,
    "cs": rivals.cs,
    "de": de,
    "gsa": rivals.gsa,
    "hs": rivals.hs,
    "mbo": rivals.mbo,
    "pbil": rivals.pbil,
    "sca": rivals.sca,
}
GOA_RIVALS = ("abc", "alo", "cs", "de", "gsa", "hs", "mbo", "pbil", "pso", "sca", "woa")


def minimize(
    optimizer: str,
    fitness: Fitness,
    dimensions: int,
    *,
    population: int,
    generations: int,
    seed: int | np.random.Generator,
    start: Floats | None = None,
) -> Search:
    """Run the named optimizer and return the finished search, with its `best` and `history`."""
    if optimizer not in OPTIMIZERS:
        raise ValueError(f"unknown optimizer {optimizer!r}; choose from {', '.join(OPTIMIZERS)}")
    search = Search(
        fitness,
        dimensions,
        population=population,
        generations=generations,
        rng=np.random.default_rng(seed),
        start=start,
    )
    OPTIMIZERS[optimizer](search)
    return search
