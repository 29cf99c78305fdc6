"""Real daemons and real commands, for tests."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from basketd.api.client import Client, NoDaemon, Refused

BASKETD = [sys.executable, "-m", "basketd_cli"]
PATIENCE = 600  # seconds before a wait counts as a hang. A first start compiles the kernels, perhaps on a slow machine
BRIEF_PATIENCE = 90  # where nothing is compiled


def basketd(*words, **options):
    """Run a command to its end. Gives its returncode, stdout and stderr."""
    return subprocess.run([*BASKETD, *map(str, words)], capture_output=True, text=True, timeout=PATIENCE, **options)


def eventually(condition, seconds=BRIEF_PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)
    return value


class Daemon:
    """`basketd run` with its state, its watched directory and its log in `folder`."""

    def __init__(self, folder, *settings, env=None, command=BASKETD, **popen_options):
        self.state, self.inbox, self.log_file = folder / "state", folder / "inbox", folder / "log"
        self.inbox.mkdir(parents=True, exist_ok=True)
        self.command, self.settings, self.process = command, list(settings), None
        self.popen_options = {"env": os.environ | (env or {}), **popen_options}
        self.client = Client(self.state, timeout=PATIENCE)

    @property
    def log(self):
        return self.log_file.read_text()

    def spawn(self):
        words = [*self.command, "run", "--state", self.state, "--watch", self.inbox, *self.settings]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log, **self.popen_options)

    def start(self):
        self.spawn()
        self.wait_for(0)

    def wait_for(self, seq):
        """The status, once it has reached batch `seq`."""

        def reached():
            assert self.process.poll() is None, self.log
            with suppress(NoDaemon, Refused):
                status = Client(self.state, patience=0).status()
                return status["seq"] >= seq and status

        return eventually(reached, PATIENCE if seq == 0 else BRIEF_PATIENCE)

    def stop(self, signal_number=signal.SIGTERM):
        """Gives the exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(BRIEF_PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)

    def drop(self, name, content):
        """Put a finished file in the watched directory."""
        staged = self.inbox.parent / "staged"
        staged.write_bytes(content)
        staged.rename(self.inbox / name)

    def cli(self, *words, **options):
        return basketd(*words, "--state", self.state, **options)


@contextmanager
def running(folder, *settings, **options):
    daemon = Daemon(folder, *settings, **options)
    try:
        daemon.start()
        yield daemon
    finally:
        daemon.kill()
