"""The daemon's log, on standard error: one line for each message, and notices in between.

No text or address from a message is logged. The mail server's log has those, by queue id.
"""

import logging
import os
import traceback

from baleen_core.terminal import printable

STANDARD_ERROR = 2


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        failure = record.exc_info[1] if record.exc_info else None
        cause = f" ({locate(failure)})" if failure else ""
        return printable(f"{level}{record.getMessage()}{cause}")


def start() -> None:
    """Send the notices of every module to standard error. A full disk loses only the notice."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.raiseExceptions = False


def message_line(queue_id: str, text: str) -> bool:
    """Write a message's line, and tell whether that worked.

    It bypasses `logging`, which would cost a tenth as much as the scan itself.
    """
    try:
        os.write(STANDARD_ERROR, f"{printable(queue_id) or 'NOQUEUE'}: {text}\n".encode())
    except OSError:
        return False
    return True


def locate(error: BaseException) -> str:
    """An exception's type and place. Its text is left out, since it may quote the message."""
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return type(error).__name__
    return f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}"
