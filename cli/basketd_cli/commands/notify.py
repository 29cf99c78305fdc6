"""`basketd notify`."""

import hashlib
import logging
import os
import secrets
import signal
import stat
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from basketd.api.addresses import own_state
from basketd.api.client import Client
from basketd_cli.notifying import configuration
from basketd_cli.notifying.collecting import Collector
from basketd_cli.notifying.messages import Event, compose
from basketd_cli.notifying.outbox import Outbox
from basketd_cli.notifying.sending import keep_sending, try_to_send
from basketd_cli.notifying.targets import Target
from basketd_cli.options import State, TableOrJson
from basketd_cli.output import print_result
from basketd_daemon.logs import log_to_stderr

POLL_SECONDS = 1
ANSWER_SECONDS = 10
OUTBOX_HELP = "Where to keep its place, and what is not yet sent. Default: in ~/.local/state/basketd-notify."

log = logging.getLogger("basketd.notify")


def notify(
    file: Annotated[Path, typer.Argument(help="A TOML file that names the targets.", readable=False)],
    test: Annotated[bool, typer.Option("--test", help="Send each target a test, say how it went, and exit.")] = False,
    outbox: Annotated[Path | None, typer.Option(metavar="DIR", help=OUTBOX_HELP)] = None,
    state: State = None,
    format: TableOrJson = "table",
) -> None:
    """Send the daemon's alerts on: to a webhook, a command, mail, ntfy, Slack and the like.

    It stays in the foreground. Each target gets each alert at least once, through outages and restarts. It also
    reports a daemon that does not answer, and can send a daily digest. docs/alerts.md describes the file.

    \b
    Examples:
      basketd notify notify.toml --test
      basketd notify notify.toml
    """
    log_to_stderr(as_json=format == "json")
    settings, targets = configuration.load(file)
    if file.stat().st_mode & stat.S_IROTH:
        log.warning("Anybody on this machine can read %s. If it holds passwords or tokens: chmod 600 %s", file, file)
    if test:
        _send_tests(targets, settings.shop, format)
        return
    client = Client(state, patience=0, timeout=ANSWER_SECONDS)
    queues = Outbox(outbox or _default_outbox(file, client), targets)
    collector = Collector(client, settings, targets, queues)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    log.info("Sending alerts to %s.", ", ".join(targets))
    for name, target in targets.items():
        threading.Thread(target=keep_sending, args=(name, target, queues), name=name, daemon=True).start()
    try:
        while True:
            collector.collect()
            queues.save()
            time.sleep(POLL_SECONDS)
    finally:
        queues.save()


def _default_outbox(file: Path, client: Client) -> Path:
    """One for each pair of a file and a daemon, so that no cursor is used on another daemon's alerts."""
    daemon = client.address if client.is_remote or not client.address else os.path.realpath(client.address)
    pair = hashlib.sha256(os.fsencode(f"{file.resolve()}\0{daemon}")).hexdigest()[:12]
    return own_state().with_name("basketd-notify") / pair


def _send_tests(targets: dict[str, Target], shop: str, format: str) -> None:
    message = compose(f"test-{secrets.token_hex(6)}", Event.TEST, shop, "A test", "Alerts from basketd will come here.")
    with ThreadPoolExecutor(len(targets)) as pool:
        outcomes = pool.map(lambda target: try_to_send(target, message), targets.values())
        failures = dict(zip(targets, outcomes, strict=True))
    rows = [
        {"name": name, "sent": not failure, "error": failure and str(failure)} for name, failure in failures.items()
    ]
    lines = [f"{name}: not sent: {failure}." if failure else f"{name}: sent." for name, failure in failures.items()]
    print_result({"id": message.id, "targets": rows}, format, *lines)
    if any(failures.values()):
        raise typer.Exit(1)
