"""Running libmilter on our terms: on a socket that we opened, and without its signal handling.

This is the only module that calls pymilter's setup functions. It uses the low-level `milter`
module, asks the mail server to wait for as few replies as it can, and passes each event to the
connection's `Session`.
"""

import contextlib
import os
import socket
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import TracebackType
from typing import Any

import milter
from baleen_core.errors import BaleenError
from baleen_milter.protocol import nudging, threads
from baleen_milter.protocol.context import Context
from baleen_milter.protocol.session import Session

NAME = "baleen"
ACTIONS = milter.ADDHDRS | milter.CHGHDRS | milter.QUARANTINE | milter.SETSYMLIST
# MAIL is answered. Postfix would otherwise keep it back until DATA, and a stop could not tell a
# message in flight from an idle connection.
NO_REPLIES = (
    milter.P_NR_CONN | milter.P_NR_HELO | milter.P_NR_RCPT | milter.P_NR_HDR | milter.P_NR_BODY
)
# Over TCP, the first write without a reply delays the next by an ACK, unless DATA is answered.
# After DATA, libmilter ignores a message until a field or the end of the header comes. So to
# answer one that has no fields, we take both events or neither.
UNIX_STEPS = milter.P_NOUNKNOWN | milter.P_NODATA | milter.P_NOEOH
TCP_STEPS = milter.P_NOUNKNOWN | milter.P_NR_EOH
# Asking for the macros means that no setting of the mail server can withhold them.
# Postfix has no queue id at MAIL, and Sendmail heeds no request for the end of the message.
MACROS = {
    milter.M_CONNECT: "j _ v",
    milter.M_ENVFROM: "i {auth_authen}",
    milter.M_ENVRCPT: "{rcpt_mailer}",
    milter.M_EOM: "i",
}
TCP_DECOYS = {socket.AF_INET: "inet:0@[127.0.0.1]", socket.AF_INET6: "inet6:0@[::1]"}
NOREPLY: int = milter.NOREPLY
CONTINUE: int = milter.CONTINUE


def reserve_descriptor(family: socket.AddressFamily) -> int:
    """Return the descriptor on which libmilter will accept. Call it once, before forking.

    libmilter takes no open socket. It would also replace a live one, and unlink its own when any
    worker stops. So it opens a decoy of the right family, whose descriptor we then reuse.
    """
    milter.register(NAME)
    try:
        with _short_scratch_path() as path:
            milter.setconn(TCP_DECOYS.get(family, f"unix:{path}"))
            descriptor = os.eventfd(0)  # The lowest free number, which the decoy gets next.
            os.close(descriptor)
            milter.opensocket(False)
    except (OSError, milter.error) as error:
        raise BaleenError(f"libmilter cannot open a socket: {error}") from error
    if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
        raise BaleenError("libmilter did not open its socket where expected")
    stop_accepting(descriptor)
    return descriptor


@contextlib.contextmanager
def _short_scratch_path() -> Iterator[str]:
    """A path that fits in a socket address, however long the temporary folder's is."""
    with tempfile.TemporaryDirectory(prefix="baleen-") as folder:
        handle = os.open(folder, os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{handle}/{Path(folder).name}"
        finally:
            os.close(handle)


def stop_accepting(descriptor: int) -> None:
    """Give libmilter something to poll that is never ready. Open connections go on."""
    silent = os.eventfd(0)
    os.dup2(silent, descriptor, inheritable=False)
    os.close(silent)


class Engine:
    """libmilter's threads in one process. `sessions` are the connections now open.

    `stopped` is called if libmilter stops by itself.
    """

    def __init__(self, new_session: Callable[[], Session], stopped: Callable[[], None]) -> None:
        self.sessions: set[Session] = set()
        self._new_session = new_session
        self._steps = NO_REPLIES | milter.P_HDR_LEADSPC  # DKIM may sign the space after a colon.
        self._current = threading.local()  # pymilter makes this one for each connection.
        self._thread = threading.Thread(target=_serve, args=(stopped,), daemon=True)

    def start(self, listener: socket.socket, descriptor: int) -> None:
        """Accept connections from `listener`, which is ours to close."""
        self._steps |= UNIX_STEPS if listener.family == socket.AF_UNIX else TCP_STEPS
        os.dup2(listener.fileno(), descriptor, inheritable=False)
        watched = self.sessions, listener.family, listener.getsockname()
        threading.Thread(target=nudging.watch, args=watched, daemon=True).start()
        listener.close()
        milter.set_flags(ACTIONS)
        milter.set_connect_callback(_connect)
        milter.set_helo_callback(_helo)
        milter.set_envfrom_callback(_mail)
        milter.set_envrcpt_callback(_recipient)
        milter.set_header_callback(_header)
        milter.set_eoh_callback(lambda _context: NOREPLY)
        milter.set_body_callback(_body)
        milter.set_eom_callback(_end)
        milter.set_abort_callback(_abort)
        milter.set_close_callback(self._close)
        # Any other policy answers 451, or hangs a session that expects no reply.
        milter.set_exception_policy(CONTINUE)
        sys.excepthook = self._escaped
        milter.register(NAME, negotiate=self._negotiate)
        self._thread.start()

    @property
    def started(self) -> bool:
        return self._thread.ident is not None

    def _negotiate(self, context: Context, options: list[int]) -> int:
        threads.disown_state()
        session = self._current.session = self._new_session()
        context.setpriv(session)
        self.sessions.add(session)
        steps = self._steps & ~milter.P_NR_RCPT if session.splits else self._steps
        options[:] = options[0] & ACTIONS, options[1] & steps, 0, 0
        session.trims = not options[1] & milter.P_HDR_LEADSPC
        if options[0] & milter.SETSYMLIST:
            for stage, names in MACROS.items():
                context.setsymlist(stage, names)
        return CONTINUE

    def _close(self, context: Context) -> int:
        self.sessions.discard(context.getpriv())
        return CONTINUE

    def _escaped(self, _: object, error: BaseException, traceback: TracebackType | None) -> None:
        """Take an exception that reached pymilter, which hands it to `sys.excepthook`."""
        session = getattr(self._current, "session", None)
        if session is None:
            sys.__excepthook__(type(error), error, traceback)
        elif isinstance(error, UnicodeDecodeError) and traceback is None:
            # pymilter refused to decode a callback's argument, and the callback never ran.
            session.undecodable(error.object)
        else:
            session.failed(error)


def _serve(stopped: Callable[[], None]) -> None:
    try:
        milter.main()
    finally:
        stopped()


def _connect(context: Context, name: str, _family: int, address: Any) -> int:
    context.getpriv().connect(context, address[0] if isinstance(address, tuple) else "", name)
    return NOREPLY


def _helo(context: Context, name: str) -> int:
    context.getpriv().helo(name.encode())
    return NOREPLY


def _mail(context: Context, sender: bytes = b"", *_parameters: bytes) -> int:
    context.getpriv().mail(context, sender)
    return CONTINUE


def _recipient(context: Context, recipient: bytes = b"", *_parameters: bytes) -> int:
    session = context.getpriv()
    if not session.recipient(context, recipient):
        return int(milter.TEMPFAIL)
    return CONTINUE if session.splits else NOREPLY


def _header(context: Context, name: str, value: bytes) -> int:
    context.getpriv().header(name, value)
    return NOREPLY


def _body(context: Context, chunk: bytes) -> int:
    context.getpriv().body(chunk)
    return NOREPLY


def _end(context: Context) -> int:
    accepted = context.getpriv().end(context)
    if accepted:
        return CONTINUE
    return int(milter.TEMPFAIL if context.getpriv().deferred else milter.REJECT)


def _abort(context: Context) -> int:
    context.getpriv().abort()
    return CONTINUE
