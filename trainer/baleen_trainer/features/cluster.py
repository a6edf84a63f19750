"""Sending joblib's work, which is feature extraction and the search, to a Dask cluster."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from joblib import parallel_config

from baleen_core.errors import BaleenError

CONNECT_SECONDS = 10


def add_scheduler_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="spread the work over this Dask scheduler's workers, which are sent the mail",
    )


@contextmanager
def workers(scheduler: str | None) -> Iterator[None]:
    """Within this, joblib uses the scheduler's workers or, given None, this machine's cores."""
    if scheduler is None:
        yield
        return
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise BaleenError('--scheduler needs Dask: pip install ".[dask]"') from error
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise BaleenError(f"cannot reach the Dask scheduler {scheduler}: {error}") from error
    with client, parallel_config(backend="dask"):
        yield
