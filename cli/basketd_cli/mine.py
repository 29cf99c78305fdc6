"""`basketd mine`: the Python API, from the command line."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from basketd.errors import BadSetting
from basketd.queries.questions import Listing, Question, Top
from basketd.settings.fields import flag_of
from basketd.settings.file import settings_in
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.spending import Spending
from basketd_cli.compiling import saying_if_kernels_compile
from basketd_cli.options import Config, Format, Given, with_settings
from basketd_cli.output import show
from basketd_cli.terminal import progress_bar, say
from basketd_cli.views.look import Look

if TYPE_CHECKING:
    from basketd import Miner

BAD_ROWS_SHOWN = 10
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Each is one delivery, in this order. - is standard input.")
]


@with_settings(Top, Listing, Mining, Reading, Spending, Look)
def mine(
    files: Files,
    given: Given,
    set: Annotated[
        Literal["chui", "ndis", "dis", "ifs", "frequent"],
        typer.Option("--set", help="What earns most (chui), a border, or all frequent itemsets."),
    ] = "chui",
    sort: Annotated[
        str | None, typer.Option("--sort", metavar="KEY", help="utility (for chui only), support, lift or size.")
    ] = None,
    format: Format = "table",
    config: Config = None,
    report: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Also write an HTML report, as `report` does.")
    ] = None,
) -> None:
    """Mine files without a daemon, and print the result. Nothing is stored.

    \b
    Examples:
      basketd mine sales.csv
      basketd mine sales-*.csv --window 28d --exclude POST --min-size 2
      basketd mine retail.dat --set ndis --min-support 0.5% --all --format csv
    """
    question = _question(set, given | {"sort": sort})
    settings = settings_in(config) | given
    Mining.parse(settings)  # a mistake is an error even in a setting of the miner that is not needed
    with ending_at_interrupt(), saying_if_kernels_compile():
        if report:
            from basketd_cli.views.offline import mined_into_report

            miner = mined_into_report(partial(mined, files, settings), report, Look.parse(given))
        else:
            miner = mined(files, settings | {"min_support" if set == "chui" else "min_utility": "off"})
        miner.ask(question, lambda answer: show(answer, format))


def mined(files: list[Path], settings: Given, after_each: Callable[[Miner, int, int], None] | None = None) -> Miner:
    """A miner that is up to date with the files. Settings that only a daemon has are ignored."""
    with progress_bar() as bar:
        task = bar.add_task("Starting", total=None)
        from basketd import Miner

        names = [*Mining.names(), *Reading.names(), *Spending.names()]
        miner, repeats = Miner(**{name: settings.get(name) for name in names}), 0
        for done, path in enumerate(files):
            bar.update(task, description=f"Reading file {done + 1} of {len(files)}", completed=done, total=len(files))
            added = miner.add(sys.stdin.buffer.read(), "stdin") if str(path) == "-" else miner.add(path)
            repeats += added.repeats
            for row in added.bad_rows[:BAD_ROWS_SHOWN]:
                say(f"Left out: {row}")
            if len(added.bad_rows) > BAD_ROWS_SHOWN:
                say(f"And {len(added.bad_rows) - BAD_ROWS_SHOWN:,} more bad rows.")
            if after_each:
                after_each(miner, done + 1, len(files))
        if repeats:
            say(f"Receipts that came again, and were counted once: {repeats:,}.")
        bar.remove_task(task)
        bar.add_task("Mining", total=None)
        miner.update()
    return miner


@contextmanager
def ending_at_interrupt() -> Iterator[None]:
    """There is nothing to save, so Ctrl-C need not wait for a reader or the compiler on another thread."""
    try:
        yield
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


def _question(chosen: str, given: Given) -> Question:
    kind, other = (Top, Listing) if chosen == "chui" else (Listing, Top)
    for name in other.names():
        if name in given and name not in kind.names():
            remedy = "Add --set frequent." if chosen == "chui" else "Leave one of them out."
            raise BadSetting(f"{flag_of(name)} does not apply to --set {chosen}. {remedy}")
    return kind.parse(given | {"set": chosen})
