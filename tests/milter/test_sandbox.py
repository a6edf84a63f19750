"""The daemon under the parts of the unit's sandbox that limit what it may create."""

import os
import re
import socket
import stat
import subprocess
import sys

import pytest

from rigs import ServerError, Unavailable
from rigs.accounts import as_user, install_programs
from rigs.daemon import Daemon
from rigs.unbound import Unbound, txt
from tests.feedback.scene import letter, open_folder
from tests.milter.dial import HAM
from tests.milter.driving import ROOT

# As systemd does it: a seccomp filter fails a call whose argument has these bits under this mask.
SECCOMP = """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
ALLOW, FAIL, MASKED_EQUAL = 0x7FFF0000, 0x50000, 7
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
for call, place, mask, bits in {}:
    test = (ctypes.c_uint64 * 3)(place | MASKED_EQUAL << 32, mask, bits)
    number = seccomp.seccomp_syscall_resolve_name(call.encode())
    assert seccomp.seccomp_rule_add_array(rules, FAIL | errno.EPERM, number, 1, test) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""
MODES = {"chmod": 1, "fchmod": 1, "fchmodat": 2, "mkdir": 1, "mkdirat": 2}
NO_SET_ID = SECCOMP.format([(*call, stat.S_ISGID, stat.S_ISGID) for call in MODES.items()])
NO_WRITABLE_CODE = [("mmap", 2, 6, 6), ("mprotect", 2, 4, 4)]  # MemoryDenyWriteExecute=yes
READ_ONLY = 'mount --bind -o ro "$0" "$0" && exec "$@"'


@pytest.fixture
def folder():
    if os.geteuid() != 0:
        raise Unavailable("a sandbox needs root")
    with open_folder() as path:
        yield path


@pytest.mark.parametrize("spool", ["missing", "closed"])
def test_reports_arrive_though_the_daemon_may_set_no_group_bit(folder, spool):
    install_programs(folder, 65534)
    state = folder / "state"
    state.mkdir(0o711)
    if spool == "closed":
        (state / "spool").mkdir(0o700)
    for path in [state, *state.iterdir()]:
        os.chown(path, 2, 2)
    prefix = [sys.executable, "-c", NO_SET_ID, "/usr/bin/env", *as_user(2)]
    with Daemon(
        state_dir=state, tcp=True, prefix=prefix, program=folder / "baleen-milter"
    ) as daemon:
        assert stat.S_IMODE((state / "spool").stat().st_mode) == 0o1733
        report = [*as_user(65534), folder / "baleen", "report", "--spam", "--state-dir", state]
        subprocess.run(report, input=letter("pills"), cwd="/", check=True)
        daemon.wait_for(lambda: daemon.metric("baleen_feedback_total"), "it took the report")
        assert daemon.metric("baleen_errors_total") == 0


def test_dns_works_with_the_units_sockets_and_no_writable_code(folder):
    unit = (ROOT / "systemd/baleen-milter.service").read_text()
    assert not re.search("^(PrivateNetwork|IPAddressDeny)", unit, re.M)
    families = re.search("^RestrictAddressFamilies=(.*)", unit, re.M)[1].split()
    others = set(range(64)) - {getattr(socket, name) for name in families}
    refused = [*NO_WRITABLE_CODE, *(("socket", 0, 0xFF, family) for family in others)]
    prefix = [sys.executable, "-c", SECCOMP.format(refused)]
    with (
        Unbound([txt("example.org", "v=spf1 +all")]) as resolver,
        Daemon(None, "dns.timeout = 20", state_dir=folder, dns=resolver.port, prefix=prefix) as one,
        one.client() as client,
    ):
        assert "spf=pass" in client.scan(HAM).header("Authentication-Results")


def read_only(folder):
    return ["unshare", "--mount", "sh", "-c", READ_ONLY, str(folder)]


@pytest.mark.parametrize("used_before", [False, True])
def test_a_read_only_state_directory_is_named_with_its_cure(folder, used_before):
    if used_before:
        with Daemon(state_dir=folder) as daemon:
            daemon.wait_for(lambda: daemon.metric("baleen_ledger_up"), "the ledger was up")
    with Daemon(state_dir=folder, prefix=read_only(folder)) as daemon:
        daemon.wait_for(lambda: f"ReadWritePaths={folder} " in daemon.log(), "it named the cure")


def test_a_read_only_folder_for_the_socket_is_named_with_its_cure(folder):
    daemon = Daemon(socket_path=folder / "milter.sock", prefix=read_only(folder))
    with pytest.raises(ServerError, match=f"ReadWritePaths={folder} "), daemon:
        pass
