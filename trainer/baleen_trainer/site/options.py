"""The two options by which a command finds the site's state."""

import argparse
from pathlib import Path

import msgspec

from baleen_core.settings import DEFAULT_PATH, Settings, load_settings


def add_site_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--state-dir", type=Path, metavar="DIR", help="the state directory (default: as configured)"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help=f"the settings file (default: {DEFAULT_PATH})"
    )


def site_settings(args: argparse.Namespace) -> Settings:
    settings = load_settings(args.config)
    return msgspec.structs.replace(settings, state_dir=args.state_dir or settings.state_dir)
