"""Named columns, in groups, and the row of them that a mask asks of a message.

A column's name keeps its meaning, and a new meaning gets a new name. Reading a message better
changes no meaning, so stored models get the better reader.
"""

import pkgutil
from collections.abc import Mapping, Sequence
from importlib import import_module

from baleen_core.columns import groups
from baleen_core.columns.group import Column, Group
from baleen_core.columns.weights import Evidence

VERSION = 1


def _declared() -> list[Group]:
    modules = pkgutil.iter_modules(groups.__path__, f"{groups.__name__}.")
    return sorted((import_module(module.name).GROUP for module in modules), key=lambda g: g.place)


GROUPS = {group.name: group for group in _declared()}
VIEWS = {name: view for group in GROUPS.values() for name, view in group.views.items()}
UNDILUTED = [name for group in GROUPS.values() for name in group.undiluted]
ACCUSING = [name for group in GROUPS.values() for name in group.accusing]
EXCUSING = [name for group in GROUPS.values() for name in group.excusing]
PRIORS = {name: points for group in GROUPS.values() for name, points in group.priors.items()}


def group_of(name: str) -> str | None:
    """The group of a column, or None if it can't be computed from mail."""
    return next((g.name for g in GROUPS.values() if name in g.views or g.column(name)), None)


def functions(names: Sequence[str], evidence: Mapping[str, Evidence]) -> list[Column]:
    """A function for each column. KeyError names one that is unknown or lacks its table."""
    return [_function(name, evidence) for name in names]


def _function(name: str, evidence: Mapping[str, Evidence]) -> Column:
    if name in VIEWS:
        view, weights = VIEWS[name], evidence[name]
        return lambda analysis: view.worst(weights, view.hashes(analysis))
    for group in GROUPS.values():
        if column := group.column(name):
            return column
    raise KeyError(name)
