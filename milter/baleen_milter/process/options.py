"""Reading the settings, and applying the daemon's command-line options to them."""

import argparse
from pathlib import Path

import msgspec

from baleen_core.settings import Settings, SettingsError, load_settings
from baleen_core.settings.dns import Dns

OVERRIDES = ("model", "socket", "metrics", "state_dir")


def read_settings(path: Path | None, args: argparse.Namespace) -> Settings:
    given = {name: value for name in OVERRIDES if (value := getattr(args, name)) is not None}
    settings = load_settings(path)
    try:
        if args.dns == "off":
            given["dns"] = Dns(enabled=False)
        elif args.dns is not None:
            given["dns"] = Dns(**{**msgspec.structs.asdict(settings.dns), "servers": (args.dns,)})
        return Settings(**{**msgspec.structs.asdict(settings), **given})
    except ValueError as error:
        raise SettingsError(str(error)) from error
