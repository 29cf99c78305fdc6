"""A real dashboard process, and real browsers to look at it.

Playwright drives Chromium, but not a stock Firefox, which Mozilla's Marionette does. `Tab` is what both can do.
"""

import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.daemons import BASKETD, eventually

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Marionette itself switches off updates and telemetry. With no DNS, nothing else can leave this machine.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
PATIENCE = 20  # seconds


class Tab:
    def text(self, selector):
        """Of all that it selects."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)")

    def shows(self, selector, *words):
        """Waits until the page is drawn, and one of the elements has all these words. Gives its text."""
        deadline = time.monotonic() + PATIENCE
        while True:
            texts = [" ".join(text.split()) for text in self.text(f"html:not(.is-loading) :is({selector})")]
            if found := [text for text in texts if all(word in text for word in words)]:
                return found[0]
            assert time.monotonic() < deadline, f"{selector} lacks {words}: {texts or self.text('main')}"
            time.sleep(0.02)


class ChromiumTab(Tab):
    def __init__(self, page):
        self.goto = page.goto
        self.back = page.go_back
        self.evaluate = page.evaluate
        self.click = lambda selector: page.locator(selector).first.click()
        self.type = lambda selector, text: page.locator(selector).press_sequentially(text)
        self.choose = lambda selector, value: page.select_option(selector, value)


class FirefoxTab(Tab):
    def __init__(self, marionette):
        def find(selector):
            return marionette.find_element("css selector", selector)

        self.goto = marionette.navigate
        self.back = marionette.go_back
        self.evaluate = lambda expression: marionette.execute_script(f"return {expression}", sandbox=None)
        self.click = lambda selector: find(selector).click()
        self.type = lambda selector, text: find(selector).send_keys(text)
        self.choose = lambda selector, value: find(f"{selector} option[value={json.dumps(value)}]").click()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        if not (program := shutil.which("chromium")):
            raise FileNotFoundError("chromium is not on the PATH.")
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def firefox(profile):
    from marionette_driver.marionette import Marionette

    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    words = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", str(profile)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = profile / "MarionetteActivePort"
            marionette = Marionette("127.0.0.1", int(eventually(lambda: port.exists() and port.read_text())))
            marionette.start_session()
            yield FirefoxTab(marionette)
            marionette.delete_session()
        finally:
            process.terminate()


@contextmanager
def dashboard(daemon, *options):
    """Gives its link."""
    words = [*BASKETD, "dashboard", "--state", str(daemon.state), "--port", "0", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def forwarded(link):
    """The same link through another port of this machine, which passes bytes on as `ssh -L` does."""
    port = urlsplit(link).port

    def relay(source, sink):
        with suppress(OSError), source:
            while block := source.recv(1 << 16):
                sink.sendall(block)
            sink.shutdown(socket.SHUT_WR)

    def serve():
        with suppress(OSError):
            while near := listening.accept()[0]:
                far = socket.create_connection(("127.0.0.1", port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=serve, daemon=True).start()
        yield link.replace(f"127.0.0.1:{port}", f"localhost:{listening.getsockname()[1]}")
        listening.shutdown(socket.SHUT_RDWR)
