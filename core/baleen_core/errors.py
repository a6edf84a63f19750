"""The one kind of error that is meant for users."""


class BaleenError(Exception):
    """A failure whose text names the cause, and is shown without a traceback."""
