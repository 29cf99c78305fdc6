"""A real dashboard process, and a real Chromium to look at it."""

import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.daemons import BASKETD

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        if not (program := shutil.which("chromium")):
            raise FileNotFoundError("chromium is not on the PATH.")
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def dashboard(daemon, *options):
    """Gives its link."""
    words = [*BASKETD, "dashboard", "--state", str(daemon.state), "--port", "0", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
