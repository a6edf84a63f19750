"""Running Baleen's programs as other users, who may be unable to reach this Python."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from rigs import Unavailable

CHECKOUT = Path(__file__).parent.parent
PROGRAMS = {"baleen": "baleen_trainer.cli", "baleen-milter": "baleen_milter.cli"}


def as_user(uid: int) -> list[str]:
    """The words that go before a command to run it with this uid and gid, and no other group."""
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def install_programs(folder: Path, uid: int) -> None:
    """Write `baleen` and `baleen-milter` into `folder`, in a form that this user can run.

    An interpreter under root's home is closed to others. The system's then stands in for it, with
    the same libraries.
    """
    if os.geteuid() != 0:
        raise Unavailable("changing user needs root")
    libraries = [sysconfig.get_path("purelib")]
    libraries += [str(CHECKOUT / part) for part in ("core", "milter", "trainer")]
    system = f"/usr/bin/python{sysconfig.get_python_version()}"
    for python in (sys.executable, system):
        launcher = ["env", f"PYTHONPATH={':'.join(libraries)}", python, "-c"]
        probe = [*as_user(uid), *launcher, "import msgspec, baleen_trainer.cli"]
        if subprocess.run(probe, cwd="/", capture_output=True, check=False).returncode == 0:
            break
    else:
        raise Unavailable(f"uid {uid} can't run Python with the libraries in {libraries[0]}")
    for name, module in PROGRAMS.items():
        command = shlex.join([*launcher, f"import sys, {module}; sys.exit({module}.main())"])
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)
