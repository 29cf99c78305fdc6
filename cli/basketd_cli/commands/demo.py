"""`basketd demo`: a simulated shop, a real daemon, and a crash."""

import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer

from basketd.api.client import Client, Document, NoDaemon, Refused
from basketd.errors import BadSetting, BasketdError, os_errors_as
from basketd.simulation import PROMOTED, promotion_start, shop_files
from basketd_cli.options import TableOrJson
from basketd_cli.output import print_result
from basketd_cli.terminal import progress_bar, prose_aside

BASKETD = [sys.executable, "-m", "basketd_cli"]
DAYS = 56  # twice the default window, so that the promotion fills it
PATIENCE = 600  # seconds; a small machine is slow to compile


def demo(
    keep: Annotated[
        Path | None,
        typer.Option("--keep", metavar="DIR", help="Work in this new directory, and leave the state in it."),
    ] = None,
    seed: Annotated[int, typer.Option("--seed", metavar="N", help="Another seed brings other customers.")] = 1,
    format: TableOrJson = "table",
) -> None:
    """Stream a simulated shop into a real daemon, kill it, and get the same answers after a restart.

    \b
    Examples:
      basketd demo
      basketd demo --keep shop
    """
    for ending in (signal.SIGTERM, signal.SIGHUP):  # so that the daemon and its files go too
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    files = list(shop_files(DAYS, seed=seed))
    report = (keep or Path()) / "basketd-demo.html"
    with prose_aside(format), _folder(keep) as folder:
        _step("Starting a daemon. The first start on a machine compiles its kernels, which takes up to a minute.")
        with _Shop(folder).running() as shop:
            _step(f"Dropping {DAYS} days of a grocer's till exports into its directory.")
            shop.deliver(files)
            shop.show("status")
            _step("What was bought together in the last four weeks, and what is that worth?")
            shop.show("bundles", "--limit", "10")
            _step("A customer has spaghetti in the basket. What else might they want?")
            shop.show("suggest", "Spaghetti", "--limit", "3")
            _step(f"What changed? A promotion of {', '.join(PROMOTED)} began on {promotion_start(DAYS)}.")
            shop.show("trends", "--limit", "5")
            before = shop.answers()
            _step("Killing the daemon with SIGKILL, and starting it again.")
            shop.process.kill()
        with _Shop(folder).running() as shop:
            shop.show("bundles", "--limit", "3")
            _step("The till sends its last export again, under another name.")
            shop.client.push(files[-1][1], "copy.csv")
            if shop.answers() != before:
                raise BasketdError("The answers changed. That is a bug in basketd: please report it.")
            counts = f"{before['baskets']:,} baskets and {len(before['bundles']):,} bundles"
            _step(f"Nothing was lost or counted twice: all {counts} are as they were.")
            _step("Writing it all up as a page to look at, mail or print.")
            shop.show("report", "-o", str(report), "--title", "Corner Grocer", "--currency", "£")
    carry_on = [f"Carry on with: basketd run --state {keep / 'state'} --watch {keep / 'inbox'}"] if keep else []
    print_result(
        {"baskets": before["baskets"], "report": str(report), "kept": keep and str(keep)},
        format,
        *carry_on,
        "Try your own sales: basketd mine FILE",
        f"Open the report: {report.resolve().as_uri()}",
    )


def _step(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _folder(keep: Path | None) -> AbstractContextManager[str]:
    if keep is None:
        return tempfile.TemporaryDirectory(prefix="basketd-demo-")
    with os_errors_as(BadSetting, f"--keep {keep} cannot be made", "Name a new directory."):
        keep.mkdir(parents=True)
    return nullcontext(str(keep))


class _Shop:
    """`basketd run` on a folder."""

    def __init__(self, folder: str) -> None:
        self.state = Path(folder, "state")
        self.inbox = Path(folder, "inbox")
        self.log = Path(folder, "daemon.log")
        self.client = Client(self.state, patience=0)

    @contextmanager
    def running(self) -> Iterator["_Shop"]:
        self.inbox.mkdir(exist_ok=True)
        words = [*BASKETD, "run", "--state", str(self.state), "--watch", str(self.inbox)]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            self._wait("Starting", 0)
            yield self
        finally:
            self.process.terminate()
            self.process.wait()

    def deliver(self, files: list[tuple[str, bytes]]) -> None:
        """A week at a time, with the pause in which the daemon notes how the results have moved."""
        for seq, (name, content) in enumerate(files, 1):
            (self.inbox / name).write_bytes(content)
            if seq % 7 == 0 or seq == len(files):
                self._wait(f"Mining day {seq} of {len(files)}", seq)
                time.sleep(0.25)

    def show(self, *words: str) -> None:
        typer.secho(f"$ basketd {shlex.join(words)}", dim=True)
        if subprocess.run([*BASKETD, *words, "--state", str(self.state)], stdout=sys.stdout).returncode:
            raise BasketdError(f"The demo stopped, because basketd {words[0]} failed.")

    def answers(self) -> Document:
        return {
            "baskets": self.client.status()["baskets"],
            "bundles": self.client.bundles(all=True)["itemsets"],
            "chui": self.client.top(all=True)["itemsets"],
            "ndis": self.client.itemsets(all=True)["itemsets"],
        }

    def _wait(self, description: str, seq: int) -> None:
        deadline = time.monotonic() + PATIENCE
        with progress_bar(description, total=seq or None) as update:
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(NoDaemon, Refused):
                    update(completed=(reached := self.client.status()["seq"]))
                    if reached >= seq:
                        return
                time.sleep(0.05)
        raise BasketdError(f"The daemon stopped answering. Its log ends:\n{self.log.read_text()[-1000:]}")
