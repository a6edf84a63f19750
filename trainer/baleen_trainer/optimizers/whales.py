"""Whale optimization (WOA; Mirjalili and Lewis, 2016)."""

import numpy as np

from baleen_trainer.optimizers.search import Search

SPIRAL_SHAPE = 1.0  # b


def woa(search: Search) -> None:
    """Each whale encircles the best position, or another whale, or spirals in on the best.

    A and C are vectors, as the equations write them. With one A for a whole whale all its
    coordinates move the same way, which only ever adds columns to a mask or only drops them.
    """
    rng = search.rng
    whales, _ = search.begin()
    each = (len(whales), 1)
    while search.running:
        reach = 2 * (1 - search.progress)  # a
        stride = rng.uniform(-reach, reach, whales.shape)  # A
        pull = rng.uniform(0, 2, whales.shape)  # C
        prey = np.where(np.abs(stride) < 1, search.best, rng.permutation(whales))
        encircling = prey - stride * np.abs(pull * prey - whales)

        turn = rng.uniform(-1, 1, each)  # l
        spiral = np.exp(SPIRAL_SHAPE * turn) * np.cos(2 * np.pi * turn)
        spiralling = search.best + spiral * np.abs(search.best - whales)

        whales = np.where(rng.random(each) < 0.5, encircling, spiralling)
        search.evaluate(whales)
