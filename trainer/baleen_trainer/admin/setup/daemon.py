"""Starting and stopping the daemon, with systemd or else the package's init script.

A daemon that something else runs is only told to reload. Either way it must answer, in the mode
that the settings ask for, before the mail server is pointed at it.
"""

import os
import signal
import socket
import struct
import time
from functools import partial
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.verdict_fields import OBSERVED_STATUS
from baleen_trainer.admin.doctor import host
from baleen_trainer.admin.doctor.daemon import scan_test_message
from baleen_trainer.admin.doctor.milter_client import MilterError, Outcome, connect
from baleen_trainer.admin.setup.by_hand import UNITS
from baleen_trainer.admin.setup.steps import Action, Step, command, optional

NAME = "baleen-milter"
TIMER = "baleen-retrain.timer"
INIT_SCRIPT = Path("/etc/init.d", NAME)
SYSTEMD_RUNS = Path("/run/systemd/system")
START_SECONDS = 60


def start(settings: Settings, step: Step, *, standard: bool, takeover: bool) -> None:
    """Add to `step` the actions that get the daemon running with that step's edits.

    `standard` says that the settings are in the default file, the only one that the units read.
    `takeover` says that the package is replacing an install by hand.
    """
    changed = any(edit.needed for edit in step.edits)
    answers = _scan(settings) is not None
    wait = Action(f"Check that the daemon answers on {settings.socket}", partial(_wait, settings))
    if standard and _is_installed() and (_is_running() or not answers):
        reread = [command("systemctl", "daemon-reload")] if SYSTEMD_RUNS.exists() else []
        enabled = _is_enabled()
        if takeover or not enabled:
            _enable(step, retrain=not settings.ledger.url or unit_is_enabled(TIMER))
        if changed or not answers:
            step.actions = [*reread, *step.actions, _control("restart"), wait]
            step.recovery = [*reread, _control("restart")] if _is_running() else []
        if not enabled:
            step.recovery = step.recovery or stop().actions
    elif not answers:
        raise BaleenError(
            f"no daemon answers on {settings.socket}, and there is no unit or init script to "
            "start one with these settings. Install the units (docs/deploying.md), or start "
            "baleen-milter yourself, and run this again"
        )
    elif takeover:
        raise BaleenError("stop the baleen-milter that you started yourself, and run this again")
    elif changed:
        step.recovery = [Action("Reload the daemon", partial(_reload, settings))]
        step.actions += [*step.recovery, wait]


def stop() -> Step:
    """The step that stops the daemon, and disables it with all of Baleen's timers."""
    step = Step()
    in_use = _is_installed() and (_is_enabled() or _is_running())
    # A timer would go on failing after the package is gone, even if the daemon was off already.
    units = dict.fromkeys([*_other_enabled_units(), *((TIMER, NAME) if in_use else ())])
    if units and host.find_program("systemctl"):
        now = ("--now",) if SYSTEMD_RUNS.exists() else ()
        step.actions.append(optional(command("systemctl", "disable", *now, *units)))
    if in_use and INIT_SCRIPT.exists():
        step.actions.append(optional(command("update-rc.d", "-f", NAME, "remove")))
    if in_use and not SYSTEMD_RUNS.exists():
        step.actions.append(_control("stop"))
    return step


def _enable(step: Step, *, retrain: bool) -> None:
    if host.find_program("systemctl"):
        # Unlike `enable`, this also replaces links to the units of an install by hand.
        units = dict.fromkeys([NAME, *([TIMER] if retrain else []), *_other_enabled_units()])
        step.actions.append(command("systemctl", "reenable", *units))
    else:
        step.actions.append(command("update-rc.d", NAME, "defaults"))
    if not retrain:
        step.notes.append(f"In a fleet, one host retrains: `systemctl enable --now {TIMER}` there.")
    elif SYSTEMD_RUNS.exists():
        step.actions.append(command("systemctl", "start", TIMER))
    else:
        step.notes.append("Without systemd, have cron run `baleen retrain` as root every night.")


def _other_enabled_units() -> list[str]:
    """Baleen's other units that are enabled, such as the timers for digests and for IMAP."""
    return sorted({link.name for link in UNITS.glob("*.wants/baleen-*")} - {f"{NAME}.service"})


def unit_is_enabled(unit: str) -> bool:
    return bool(host.find_program("systemctl")) and host.succeeds("systemctl", "is-enabled", unit)


def _is_installed() -> bool:
    return (
        host.succeeds("systemctl", "cat", NAME) if SYSTEMD_RUNS.exists() else INIT_SCRIPT.exists()
    )


def _is_enabled() -> bool:
    return unit_is_enabled(NAME) or any(Path("/etc").glob(f"rc2.d/S??{NAME}"))


def _is_running() -> bool:
    if SYSTEMD_RUNS.exists():
        return host.succeeds("systemctl", "is-active", NAME)
    return host.succeeds(INIT_SCRIPT, "status")


def _control(verb: str) -> Action:
    return command("systemctl", verb, NAME) if SYSTEMD_RUNS.exists() else command(INIT_SCRIPT, verb)


def _scan(settings: Settings) -> Outcome | None:
    """The daemon's answer to the test message, or None if it gives none."""
    try:
        return scan_test_message(settings)
    except (OSError, MilterError):
        return None


def _wait(settings: Settings) -> None:
    """Wait until the daemon answers, and only observes if the settings say so."""
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        outcome = _scan(settings)
        if outcome and (settings.action != "observe" or outcome.header(OBSERVED_STATUS)):
            return
        time.sleep(0.1)
    raise BaleenError(f"no daemon with these settings answers on {settings.socket}: read its log")


def _reload(settings: Settings) -> None:
    """Send SIGHUP to the supervisor, which the kernel knows as the socket's listener."""
    with connect(settings.socket, host.TIMEOUT_SECONDS) as connection:
        (pid,) = struct.unpack("i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
    if pid <= 0:
        raise BaleenError("make the edits to baleen.toml yourself, reload, and run this again")
    os.kill(pid, signal.SIGHUP)
