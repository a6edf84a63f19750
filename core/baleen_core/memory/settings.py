"""The `[memory]` table of the settings file."""

from typing import Annotated

import msgspec
from msgspec import Meta


class MemorySettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the site remembers of senders and reports."""

    enabled: Annotated[
        bool,
        Meta(description="Remember senders, correspondents and reports. Off, the model is alone."),
    ] = True
    one_user: Annotated[
        bool | None,
        Meta(
            description="All addresses are one person's, whose reports hold for them all. Unset, "
            "that is so once 50 messages have come and all were for the same user name."
        ),
    ] = None
    days: Annotated[
        int,
        Meta(ge=1, le=3650, description="Days for which an entry lasts after its last change."),
    ] = 400
    megabytes: Annotated[
        int,
        Meta(
            ge=1,
            le=4096,
            description="The size of memory on each host. The default holds a million senders. "
            "When it is full, the oldest and least used entries make room.",
        ),
    ] = 80
