"""From settings to a running daemon, top to bottom. Each failure is fatal and named."""

import contextlib
import gc
import logging
import socket
from collections.abc import Callable
from functools import partial

from baleen_core.memory.reader import NoteQueue
from baleen_core.settings import Settings, list_files
from baleen_core.settings.endpoints import parse_host_port, parse_milter_socket
from baleen_core.store.directory import prepare, sandbox_advice
from baleen_core.store.ledger.queue import VerdictQueue
from baleen_milter.process import allocator, models
from baleen_milter.process.children import Child, Link
from baleen_milter.process.list_watch import MAX_LOGGED_FAULTS
from baleen_milter.process.reloading import Reloader, model_path
from baleen_milter.process.supervisor import Supervisor
from baleen_milter.process.worker import Shared, Worker
from baleen_milter.protocol import libmilter
from baleen_milter.protocol.listeners import listening
from baleen_milter.scan.advice import warnings_for
from baleen_milter.scan.counters import Counters, SharedCounters

logger = logging.getLogger(__name__)

SUPERVISOR_SLOT, FIRST_WORKER_SLOT = range(2)

Listeners = dict[str, socket.socket]  # By the name of the setting.


def check(settings: Settings) -> str:
    """Load what a start would load, without listening or writing. Describe the result."""
    model = models.load(model_path(settings), names_kinds=False)
    if settings.kind_model:
        models.load(settings.kind_model, names_kinds=True)
    for path in settings.list_files:
        # The daemon runs despite these, so they must not hold up a start or a reload.
        for fault in list_files.read(path).faults[:MAX_LOGGED_FAULTS]:
            logger.warning("%s", fault)
    for warning in warnings_for(settings, model.manifest):
        logger.warning("%s", warning)
    return f"The settings are valid, and model {model.manifest.id} loads from {model.path}."


def serve(settings: Settings, read_settings: Callable[[], Settings]) -> None:
    """Run the daemon until it is told to stop."""
    allocator.use_one_small_heap()
    counts = SharedCounters(FIRST_WORKER_SLOT + settings.workers)
    counters = counts.of_process(SUPERVISOR_SLOT)
    reloader = Reloader(settings, read_settings, counters)
    with contextlib.ExitStack() as other_sockets, contextlib.ExitStack() as milter_sockets:
        for_mail = listening(parse_milter_socket(settings.socket), "socket")
        listeners = {"socket": milter_sockets.enter_context(for_mail)}
        if settings.metrics:
            metrics = listening(parse_host_port(settings.metrics), "metrics")
            listeners["metrics"] = other_sockets.enter_context(metrics)
        _prepare_state(settings, counters)
        descriptor = libmilter.reserve_descriptor(listeners["socket"].family)
        shared = Shared(descriptor, VerdictQueue(), NoteQueue())
        workers = _workers(settings.workers, listeners, shared, counts)
        services = _services(listeners, shared, counts)
        gc.freeze()  # A collection would otherwise write to the pages that the children share.
        Supervisor(workers, services, reloader, counters).run(milter_sockets.close)


def _prepare_state(settings: Settings, counters: Counters) -> None:
    try:
        prepare(settings.state_dir)
    except OSError as error:
        counters.count("errors", "state")
        logger.error(
            "cannot use the state directory %s: %s%s; mail is filtered, but no verdict is recorded",
            settings.state_dir,
            error.strerror,
            sandbox_advice(error, settings.state_dir),
        )


def _workers(
    count: int, listeners: Listeners, shared: Shared, counts: SharedCounters
) -> list[Child]:
    children = []
    for number in range(count):
        worker = Worker(listeners["socket"], shared, counts.of_process(FIRST_WORKER_SLOT + number))
        children.append(_child(f"worker {number + 1}", worker.run, listeners, keep="socket"))
    return children


def _services(listeners: Listeners, shared: Shared, counts: SharedCounters) -> list[Child]:
    children = [_child("ledger", partial(_write_ledger, shared), listeners)]
    if "metrics" in listeners:
        job = partial(_serve_metrics, listeners["metrics"], counts)
        children.append(_child("metrics", job, listeners, keep="metrics"))
    return children


def _child(name: str, job: Callable[[Link], None], listeners: Listeners, keep: str = "") -> Child:
    """A child that holds no listener but its own, so that closing one really stops it."""

    def run(link: Link) -> None:
        for setting, listener in listeners.items():
            if setting != keep:
                listener.close()
        job(link)

    return Child(name, run)


# These two import after the fork, which keeps their libraries out of every worker's memory.


def _write_ledger(shared: Shared, link: Link) -> None:
    from baleen_milter.process import ledger_service

    ledger_service.run(shared.ledger, shared.notes, link)


def _serve_metrics(listener: socket.socket, counts: SharedCounters, link: Link) -> None:
    from baleen_milter.process import metrics

    metrics.run(listener, counts, link)
