"""Checks of the addresses, domains and networks in the settings, and `about` for their help."""

import ipaddress
import re

from msgspec import Meta

ADDRESS_OR_DOMAIN = re.compile(r'(?:[^\s@*<>,;"]+@)?[\w-]+(?:\.[\w-]+)*')
SENDER = re.compile(rf"{ADDRESS_OR_DOMAIN.pattern}|\*[@.][\w-]+(?:\.[\w-]+)*")


def about(description: str) -> Meta:
    return Meta(description=description)


def check_names(
    key: str, names: tuple[str, ...], form: re.Pattern[str] = ADDRESS_OR_DOMAIN
) -> None:
    for name in names:
        if not form.fullmatch(name):
            raise ValueError(f"`{key}`: {name!r} is neither user@example.org nor example.org")


def check_networks(key: str, networks: tuple[str, ...]) -> None:
    for network in networks:
        try:
            ipaddress.ip_network(network)
        except ValueError as error:
            raise ValueError(f"`{key}`: {error}") from error
