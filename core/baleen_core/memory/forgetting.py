"""Which entries go when a sender is forgotten. Without an address, that is a whole domain."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from baleen_core.memory.reporting import ParsedReport
from baleen_core.memory.strikes import list_strikes_key
from baleen_core.memory.table import Rows, Table
from baleen_core.memory.traits import person


def is_about(parsed: ParsedReport, owner: bytes, address: bytes) -> bool:
    return parsed.traits.owner == owner and address in (b"", parsed.traits.address)


def keys_about(
    table: Table, owner: bytes, address: bytes, own: Sequence[ParsedReport]
) -> set[bytes]:
    """The stored keys of the sender, and of the texts and the lists that its reports junked."""
    bands = [band for parsed in own for band in parsed.traits.bands]

    def among(rows: Rows, field: str, digests: Iterable[bytes]) -> NDArray[np.bool_]:
        return np.isin(rows[field], np.frombuffer(b"".join(map(table.part, digests)), "<u4"))

    field, name = ("address", address) if address else ("owner", owner)
    keys = set(table.keys_where(lambda r: among(r, field, [name]) | among(r, "address", bands)))
    strikes = [
        list_strikes_key(parsed.traits.mailing_list, person(user)[1])
        for parsed in own
        if parsed.traits.mailing_list
        for user in parsed.users
    ]
    return keys | {table.stored_key(key) for key in strikes if table[key].day}
