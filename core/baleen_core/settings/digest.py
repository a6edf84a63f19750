"""The `[digest]` table of the settings file: who gets `baleen digest`'s mail, and how."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from baleen_core.settings.endpoints import parse_host_port

# Nothing that a mail server might take for a route to another host, as it does "%", "!", a second
# "@", or the "=" of SRS.
PLAIN_ADDRESS = re.compile(r"\w[\w'&+-]*(?:\.[\w'&+-]+)*@[\w-]+(?:\.[\w-]+)*")


class DigestSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The mail that tells each user what was junked or held."""

    to: Annotated[
        tuple[str, ...],
        Meta(
            description="The addresses and domains that get digests. A domain covers its "
            "subdomains. Empty means `local_domains`, or else those that the mail server "
            "lists as its own."
        ),
    ] = ()
    skip: Annotated[
        tuple[str, ...],
        Meta(description="Addresses and domains that get none, such as mailing lists."),
    ] = ()
    sender: Annotated[
        str | None,
        Meta(
            description="The From address, to which users reply to have mail released. Unset "
            "means postmaster at the user's own domain."
        ),
    ] = None
    server: Annotated[
        str, Meta(description="HOST:PORT of the site's mail server, which takes them by SMTP.")
    ] = "127.0.0.1:25"

    def __post_init__(self) -> None:
        parse_host_port(self.server, "server")
        if self.sender is not None and not PLAIN_ADDRESS.fullmatch(self.sender):
            raise ValueError(f"`sender`: {self.sender!r} is not like helpdesk@example.org")
