"""After a restore, deliver again the files that the daemon took after the backup was made."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from basketd.errors import BadInput, BasketdError
from basketd.settings.mining import DAY, Mining
from basketd.settings.reading import Reading
from basketd_daemon.directory.folder import Folder
from basketd_daemon.directory.names import PRICE_LIST, is_ignored, original_name
from basketd_daemon.engine import Accepted, Engine
from basketd_daemon.engine.options import KEEP_ALL
from basketd_store import backups, facts
from basketd_store.database import FILE_NAME, explained
from basketd_store.formats import open_current


def replay(state: Path, done: Path) -> Iterator[tuple[str, Accepted | BadInput]]:
    """In the order in which they were moved there, under the settings that the backup was made with.

    Each is priced by the last list that went into done/ before it, or else by the backup's. Files that the backup has
    are known by their name and content, so a day's margin costs nothing.
    """
    with tempfile.TemporaryDirectory() as scratch:
        with closing(open_current(state / FILE_NAME)) as database:
            with database.reading() as connection:
                known = facts.read(connection)
            last = backups.cut_off(database).delivery
            prices = backups.extract_price_list(database, Path(scratch))
        since = last.arrival - DAY if last else 0
        files = _in_order(done)
        mining = Mining.parse(known.mining or {})
        reading = Reading.parse(known.reading)
        engine = Engine(state, mining, reading, KEEP_ALL)
        engine.start()
        with ExitStack() as afterwards:
            afterwards.callback(engine.stop)
            afterwards.callback(engine.retune, mining, reading, KEEP_ALL)
            engine.pause()
            for path, moved in files:
                if path.startswith(PRICE_LIST):
                    prices = done / path
                elif moved >= since and not is_ignored(Path(path).name):
                    if prices and prices != engine.settings.reading.price_source:
                        priced = (
                            replace(reading, prices=prices) if reading.prices else replace(reading, products=prices)
                        )
                        engine.retune(mining, priced, KEEP_ALL)
                    is_new = last is None or moved >= last.arrival + 1
                    refusal = _unless_list_is_older(reading.prices, path, moved) if is_new and not prices else None
                    yield original_name(path), _deliver(engine, done, path, moved, refusal)


def _unless_list_is_older(prices: Path | None, path: str, moved: float) -> str | None:
    """Why a file cannot be replayed at today's prices, where no other list has been kept."""
    if prices is None or not prices.exists() or prices.stat().st_ctime <= moved:
        return None
    return (
        f"{original_name(path)} was not counted: {prices} has changed since it came, and the backup holds no price "
        "list. Put the list of that time in place, and drop the file in again."
    )


def _in_order(done: Path) -> list[tuple[str, float]]:
    """Each file's path and time of arrival. Within one tick of the clock, a price list comes first."""

    def complain(path: str, cause: str) -> None:
        raise BasketdError(f"{done / path} cannot be read: {cause}. Nothing was replayed. Run this as root.")

    with explained(done), Folder.at(done) as folder:
        return sorted(folder.moved_at(complain), key=lambda file: (file[1], not file[0].startswith(PRICE_LIST), file))


def _deliver(engine: Engine, done: Path, path: str, moved: float, refusal: str | None) -> Accepted | BadInput:
    name = original_name(path)
    outcome = engine.submit(
        done / path,
        name,
        origin="replay",
        as_file=True,
        modified=(done / path).stat().st_mtime,
        arrival=moved,  # which is the time of its undated baskets
        refusal=refusal,
        usual_name=original_name(name),
        subfolder=name.rpartition("/")[0],
    )
    try:
        return outcome.result()
    except BadInput as error:
        return error
