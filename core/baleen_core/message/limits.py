"""How much of a message is read. Past a limit, it is judged on what was read, and counted.

Each limit is far above what wanted mail has, and together they bound the time for any input.
"""

MAX_MESSAGE_BYTES = 64 << 20
MAX_HEADER_BYTES = 512 << 10
MAX_FIELDS = 2_000
MAX_FIELD_BYTES = 8 << 10  # of one field's value; long recipient lists are cut without counting
MAX_PARTS = 1_000
MAX_NESTING = 50
MAX_TEXT_BYTES = 2 << 20  # of all text parts together, before decoding
MAX_TAGS = 20_000  # of all HTML parts together
