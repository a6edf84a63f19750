"""The parent of a process's readers, which has the libraries loaded and never sees any mail.

Its standard input is a socket. For each connection that arrives there it forks a reader, which
takes milliseconds where a new Python would take a tenth of a second. It ends when the socket does.
"""

import codecs
import logging
import os
import signal
import socket
import time
import traceback
from contextlib import closing, suppress
from typing import NoReturn

from baleen_core.message.containers.channel import Channel, Record
from baleen_core.message.containers.confinement import confine
from baleen_core.message.containers.unpacking import Unpacking
from baleen_core.message.encodings import from_transfer_encoding
from baleen_core.message.limits import MAX_MESSAGE_BYTES, MAX_READER_BYTES

LIFE_SECONDS = 60  # of CPU. The caller replaces a reader long before, unless it was subverted.


def main() -> None:
    logging.disable()  # libarchive's warnings quote names from mail.
    signal.signal(signal.SIGCHLD, _reap)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for codec in ("utf-16-le", "utf-16-be"):  # A reader can't import them.
        codecs.lookup(codec)
    requests = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        with closing(Channel(socket.socket(fileno=descriptors[0]), descriptors[1])) as channel:
            if os.fork() == 0:
                requests.close()
                _serve(channel)


def _reap(*_: object) -> None:
    """Collect the readers that have ended.

    Ignoring the signal would too, but their CPU time would then not count as the daemon's.
    """
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _serve(channel: Channel) -> NoReturn:
    """Confine this new reader, and read attachments until the caller hangs up."""
    try:
        confine(MAX_READER_BYTES, LIFE_SECONDS)
    except OSError:
        traceback.print_exc()
        os._exit(1)
    try:
        channel.send(Record.READY)
        with suppress(ConnectionError):
            while True:
                _read_one(channel)
    finally:
        os._exit(0)


def _read_one(channel: Channel) -> None:
    seconds, name, encoding, size = (channel.receive(MAX_MESSAGE_BYTES)[1] for _ in range(4))
    body = channel.borrow(int(size))
    started = time.thread_time()  # Under a timer, the process's clock counts only whole ticks.
    signal.setitimer(signal.ITIMER_PROF, float(seconds))  # Its signal ends the process.
    Unpacking(channel).read(name.decode(), from_transfer_encoding(body, encoding, is_file=True))
    signal.setitimer(signal.ITIMER_PROF, 0)
    channel.send_text(Record.DONE, str(time.thread_time() - started))


if __name__ == "__main__":
    main()
