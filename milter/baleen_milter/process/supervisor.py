"""The parent process: it keeps its children alive and current, and owns the signals.

It has one thread and never runs libmilter, so forking stays safe and no signal stops a scan.
SIGHUP reloads. SIGTERM and SIGINT stop the workers once their messages are done, then the rest.
"""

import logging
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Sequence

from baleen_milter.process import systemd
from baleen_milter.process.children import Child
from baleen_milter.process.reloading import Reloader
from baleen_milter.scan.counters import Counters

logger = logging.getLogger(__name__)

# Between looks at the files. Waking costs a quiet site CPU, so it is seldom unless there is work.
TICK_SECONDS, QUIET_TICK_SECONDS = 0.5, 2.0
RESTART_SECONDS = 1.0  # The least time between two starts of one child.
PING_SECONDS = 15.0
# A worker stuck in Python still accepts connections, and would keep the mail server waiting.
STUCK_SECONDS = 20.0
EXIT_SECONDS = 10.0
REAP_POLL_SECONDS = 0.01
STOP_SIGNALS = frozenset({signal.SIGTERM, signal.SIGINT})


class Supervisor:
    """Starts, pings and replaces the children. `workers` serve mail; `services` are the rest."""

    def __init__(
        self,
        workers: Sequence[Child],
        services: Sequence[Child],
        reloader: Reloader,
        counters: Counters,
    ) -> None:
        self._workers = workers
        self._services = services
        self._children = [*workers, *services]
        self._reloader = reloader
        self._counters = counters
        self._announced = 0
        self._checked = 0.0
        self._signals, self._signal_writer = socket.socketpair()

    def run(self, stop_listening: Callable[[], None]) -> None:
        """Serve until told to stop. `stop_listening` closes our copies of the milter sockets."""
        self._catch_signals()
        try:
            self._serve()
        finally:
            systemd.notify("STOPPING=1")
            logger.info("stopping")
            stop_listening()
            _finish(self._workers, self._reloader.settings.drain_seconds + EXIT_SECONDS)
            _finish(self._services, EXIT_SECONDS)
        logger.info("stopped")

    def _catch_signals(self) -> None:
        self._signal_writer.setblocking(False)
        signal.set_wakeup_fd(self._signal_writer.fileno())
        for number in (*STOP_SIGNALS, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)  # The wake-up descriptor gets the number.

    def _serve(self) -> None:
        while True:
            for child in self._children:
                self._keep_alive(child)
                self._keep_current(child)
            self._announce()
            signals = self._wait()
            if not STOP_SIGNALS.isdisjoint(signals):
                return
            if signal.SIGHUP in signals:
                self._reloader.reload()

    def _wait(self) -> bytes:
        """Wait until the children may need something, and check the files meanwhile.

        Return the numbers of any signals.
        """
        channels = {child.channel: child for child in self._children if child.channel}
        sources, reloader = [self._signals, *channels], self._reloader
        is_quiet = len(channels) == len(self._children) and not reloader.is_unsettled
        tick = QUIET_TICK_SECONDS if is_quiet else TICK_SECONDS
        number, ping_due = reloader.number, min(c.asked for c in self._children) + PING_SECONDS
        while True:
            ready, _, _ = select.select(sources, [], [], tick)
            if (now := time.monotonic()) - self._checked >= TICK_SECONDS:
                self._checked = now
                reloader.check_files()
            has_news = reloader.number != number or reloader.is_unsettled
            if ready or has_news or not is_quiet or now >= ping_due:
                break
        for channel in channels.keys() & ready:
            channels[channel].read_answer()
        return self._signals.recv(4096) if self._signals in ready else b""

    def _keep_alive(self, child: Child) -> None:
        pid = child.pid
        if (code := child.reap()) is not None:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            self._log_failure(f"{child.name} (pid {pid}) {how}; replacing it")
        if child.pid is None and time.monotonic() - child.started >= RESTART_SECONDS:
            try:
                child.start(self._close_inherited)
            except OSError as error:
                child.hang_up()
                self._log_failure(f"cannot start {child.name}: {error.strerror}")
            else:
                logger.info("%s is pid %d", child.name, child.pid)

    def _keep_current(self, child: Child) -> None:
        """Send a child the latest configuration or a ping, or kill it if it doesn't answer."""
        if child.channel is None:
            return
        waited = time.monotonic() - child.asked
        if child.awaiting:
            if waited > STUCK_SECONDS:
                logger.error("%s gave no answer in %d s", child.name, STUCK_SECONDS)
                child.kill()
                child.hang_up()
        elif self._is_due_a_configuration(child):
            child.ask(self._reloader.number, self._reloader.files)
        elif waited > PING_SECONDS:
            child.ask(child.configuration)

    def _is_due_a_configuration(self, child: Child) -> bool:
        if child.configuration == self._reloader.number:
            return False
        if child in self._workers or not child.configuration:
            return True
        # At a reload, workers go first, so that /metrics names no model before they all use it.
        return self._all_current([worker for worker in self._workers if worker.pid])

    def _all_current(self, children: Sequence[Child]) -> bool:
        return all(child.configuration == self._reloader.number for child in children)

    def _announce(self) -> None:
        """Tell systemd and the log, once every child has a new configuration."""
        if self._announced == self._reloader.number or not self._all_current(self._children):
            return
        model, settings = self._reloader.model, self._reloader.settings
        state = f"model {model.manifest.id} from {model.path}"
        systemd.notify(f"READY=1\nSTATUS=Using {state}")
        logger.info(
            "%s on %s with %s", "reloaded" if self._announced else "ready", settings.socket, state
        )
        self._announced = self._reloader.number

    def _log_failure(self, text: str) -> None:
        logger.error("%s", text)
        self._counters.count("errors", "process")

    def _close_inherited(self) -> None:
        """In a new child, close what would keep a link open or an old model in memory."""
        for child in self._children:
            child.hang_up()
        self._signals.close()
        self._signal_writer.close()
        for descriptor in self._reloader.files:
            os.close(descriptor)


def _finish(children: Sequence[Child], patience: float) -> None:
    """Tell these children to finish, and kill those that take too long."""
    deadline = time.monotonic() + patience
    for child in children:
        child.hang_up()
    for child in children:
        while child.pid and child.reap() is None:
            if time.monotonic() > deadline:
                child.kill()
            time.sleep(REAP_POLL_SECONDS)
