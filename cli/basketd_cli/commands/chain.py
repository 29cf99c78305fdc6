"""`basketd sync` and `basketd follow`."""

import logging
import signal
import time
import unicodedata
from dataclasses import dataclass
from typing import Annotated

import typer

from basketd.api.client import NoDaemon
from basketd.errors import BadSetting
from basketd.output.chain import Chain
from basketd.output.text import counted
from basketd.settings.amounts import Duration
from basketd.settings.fields import Group, setting
from basketd.settings.mining import DAY
from basketd_cli.options import Given, State, TableOrJson, with_settings
from basketd_cli.output import print_result
from basketd_cli.terminal import connect, say
from basketd_daemon.logs import log_to_stderr

LONGEST_NAME = 60
SHORTEST_PAUSE_SECONDS = 0.1
ARCHIVE_HELP = "The chain's archive: a folder, or s3://BUCKET/PREFIX."
TAKE_OVER_HELP = "Go on from whatever the archive has under this name: after a restore, or on a new box."

log = logging.getLogger("basketd.follow")


def sync(
    archive: Annotated[str | None, typer.Argument(metavar="ARCHIVE", help=ARCHIVE_HELP)] = None,
    store: Annotated[str | None, typer.Option(metavar="NAME", help="This shop's name in the chain.")] = None,
    take_over: Annotated[bool, typer.Option("--take-over", help=TAKE_OVER_HELP)] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Stop keeping sales for a sync, and send nothing.")] = False,
    state: State = None,
    format: TableOrJson = "table",
) -> None:
    """Bring this shop's part of a chain's archive up to date, and exit.

    It sends only what has changed, refunds and retractions included, and may be killed at any time. From the first
    sync on, the daemon keeps what the next one needs. docs/chain.md describes the archive.

    \b
    Examples:
      basketd sync /mnt/chain --store north
      basketd sync s3://sales/chain --store north
    """
    if forget:
        if archive or store or take_over:
            raise BadSetting("--forget sends nothing. Give it alone.")
        print_result(connect(state).post("/v1/sync/forget"), format, "Nothing more is kept for a sync.")
        return
    if not archive:
        raise BadSetting("Say where to: basketd sync ARCHIVE --store NAME")
    name = _shops_name(store)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # unwinding would close an upload, and so complete it
    from basketd.archive.folders import Archive
    from basketd_cli.chain.syncing import Sync

    done = Sync(connect(state), Archive(archive), name, take_over=take_over).run()
    sent = (
        f"Wrote sync {done['sync']} to {done['folder']}: {counted(done['added'], 'new basket')}, "
        f"{done['corrected']:,} corrected and {done['withdrawn']:,} withdrawn, in {counted(done['bytes'], 'byte')}."
    )
    print_result(done, format, sent if done["sync"] else f"The archive has all of {name}'s sales.", *done["notes"])


def _shops_name(given: str | None) -> str:
    name = unicodedata.normalize("NFC", (given or "").strip())
    if not (name and name.isprintable() and len(name.encode()) <= LONGEST_NAME):
        raise BadSetting(f"--store needs this shop's name in the chain: printable, and at most {LONGEST_NAME} bytes.")
    return name


@dataclass(frozen=True)
class Following(Group):
    every: Duration = setting(Duration(60), Duration.parse, "TIME", "How often to look for new syncs. Default: 1m.")
    behind_after: Duration = setting(
        Duration(2 * DAY),
        Duration.parse,
        "TIME",
        "A shop is behind once its last sync is this old, or its sales end this long before the chain's. Default: 2d.",
    )


@with_settings(Following)
def follow(
    archive: Annotated[str, typer.Argument(metavar="ARCHIVE", help=ARCHIVE_HELP)],
    given: Given,
    once: Annotated[bool, typer.Option("--once", help="Deliver what is there, and exit.")] = False,
    state: State = None,
    format: TableOrJson = "table",
) -> None:
    """Deliver a chain's archive to head office's daemon, and go on as the shops sync.

    Every question then answers for the chain, or for one shop with --store, and says which shops are behind.

    \b
    Examples:
      basketd follow s3://sales/chain
      basketd follow /mnt/chain --once
    """
    from basketd.archive.folders import Archive
    from basketd_cli.chain.following import Round

    settings = Following.parse(given)
    log_to_stderr(as_json=format == "json")
    client = connect(state)
    source = Archive(archive)
    said: list[str] = []
    while True:
        try:
            look = Round(client, source, settings.behind_after)
            chain = look.run()
        except NoDaemon as error:
            if once:
                raise
            errors = [str(error)]
        else:
            errors = _errors_of(chain)
            summary = f"Delivered {counted(look.syncs, 'sync')}. The chain has {counted(len(chain['shops']), 'shop')}."
            if once:
                break
            if look.syncs:
                log.info("%s", summary)
        for new in (each for each in errors if each not in said):
            log.error("%s", new)
        said = errors
        time.sleep(max(settings.every, SHORTEST_PAUSE_SECONDS))
    print_result(chain, format, summary)
    for each in errors:
        say(each)
    if errors:
        raise typer.Exit(1)


def _errors_of(chain: Chain) -> list[str]:
    return [error for error in (chain["error"], *(shop["error"] for shop in chain["shops"])) if error]
