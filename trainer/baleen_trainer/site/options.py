"""The options by which a command finds the site's state, and names a sender in it."""

import argparse
import os
from functools import cache
from pathlib import Path

import msgspec

from baleen_core.errors import BaleenError
from baleen_core.settings import DEFAULT_PATH, Settings, SettingsError, load_settings
from baleen_core.settings.forms import ADDRESS_OR_DOMAIN
from baleen_core.terminal import print_notice
from baleen_trainer.sources.imap.options import given_accounts


def add_site_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--state-dir", type=Path, metavar="DIR", help="the state directory (default: as configured)"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help=f"the settings file (default: {DEFAULT_PATH})"
    )


def site_settings(args: argparse.Namespace) -> Settings:
    """The settings, with the state directory and the accounts that the options name."""
    settings = readable_settings(args)
    settings = msgspec.structs.replace(settings, imap=(*given_accounts(args), *settings.imap))
    return msgspec.structs.replace(settings, state_dir=args.state_dir or settings.state_dir)


def readable_settings(args: argparse.Namespace) -> Settings:
    """The settings in the file, or the defaults for an ordinary user to whom that is closed."""
    try:
        return load_settings(args.config)
    except SettingsError as error:
        defaults = Settings()
        is_ordinary_user = not os.access(defaults.state_dir, os.W_OK)
        if args.config or not (is_ordinary_user and isinstance(error.__cause__, PermissionError)):
            raise
        _say_once(f"Using the default settings: {error}")
        return defaults


@cache
def _say_once(line: str) -> None:
    print_notice(line)


def address_or_domain(argument: str) -> str:
    name = argument.strip("<> ").lower().removeprefix("*").removeprefix("@")
    if not ADDRESS_OR_DOMAIN.fullmatch(name):
        raise BaleenError(f"{name!r} is neither user@example.org nor example.org")
    return name
