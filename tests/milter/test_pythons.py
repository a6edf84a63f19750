"""What some Pythons demand of the daemon, checked on whichever one runs the tests."""

import sys
from concurrent.futures import ThreadPoolExecutor

from rigs.daemon import Daemon
from tests.milter.dial import FORGED, HAM

RUN = """
import runpy, sys
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
# It logs which state PyGILState_Ensure would find at each step.
STATES = """
import ctypes, gc, os
from baleen_milter.protocol.session import Session
from baleen_milter.scan.scanner import Scanner

noted, current = ctypes.pythonapi.PyGILState_GetThisThreadState, ctypes.pythonapi.PyThreadState_Get
noted.restype = current.restype = ctypes.c_void_p

def report(step):
    state = {None: "none", current(): "own"}.get(noted(), "another's")
    os.write(2, f"step {step} {state}\\n".encode())

def watch(owner, name):
    method = getattr(owner, name)
    def watched(*arguments):
        report(name)
        for _ in range(1000):
            cycle = []
            cycle.append(cycle)
        return method(*arguments)
    setattr(owner, name, watched)

def start(self, *arguments, start=Session.__init__):
    if not gc.callbacks:
        gc.callbacks.append(lambda *_: report("collect"))
    start(self, *arguments)

Session.__init__ = start
watch(Session, "body")
watch(Scanner, "scan")
"""
# The first MAIL uses its scanner until a reload has made the next one.
SLOW_MAIL = """
import os, threading, time
from baleen_milter.scan.scanner import Scanner

made = threading.Semaphore(0)

def make(self, *arguments, make=Scanner.__init__):
    make(self, *arguments)
    made.release()

def inquire(self, envelope):
    os.write(2, b"inquiring\\n")
    made.acquire(), made.acquire()
    time.sleep(0.2)

def free(self):
    os.write(2, f"freed in {type(threading.current_thread()).__name__}\\n".encode())

Scanner.__init__, Scanner.inquire, Scanner.__del__ = make, inquire, free
"""


def daemon_after(script, model):
    return Daemon(model, "workers = 1", prefix=[sys.executable, "-c", script + RUN])


def scan_many(daemon):
    def scan(_):
        with daemon.client() as client:
            return client.scan(FORGED + HAM).header("X-Spam")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(scan, range(100))) == ["No"] * 100


def test_it_starts_without_memfd_create(dial):
    with daemon_after("import os; vars(os).pop('memfd_create', None)", dial) as daemon:
        scan_many(daemon)


def test_libmilters_threads_know_their_state_only_to_judge_and_collect(dial):
    with daemon_after(STATES, dial) as daemon:
        scan_many(daemon)
        daemon.wait_for(lambda: "step collect" in daemon.log(), "it collected garbage")
        steps = {line for line in daemon.log().splitlines() if line.startswith("step ")}
    assert steps == {"step body none", "step scan own", "step collect own"}


def test_a_reload_leaves_no_model_for_libmilters_threads_to_free(dial):
    with daemon_after(SLOW_MAIL, dial) as daemon, daemon.client() as client:
        with ThreadPoolExecutor() as pool:
            pool.submit(client.begin, HAM)
            daemon.wait_for(lambda: "inquiring" in daemon.log(), "it had MAIL")
            daemon.reload()
        assert "freed in _MainThread" in daemon.log()
