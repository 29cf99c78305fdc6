"""After a restore, deliver again the files that the daemon took after the backup was made."""

from collections.abc import Iterator
from pathlib import Path

from basketd.errors import BadInput
from basketd.settings.mining import DAY, Mining
from basketd.settings.reading import Reading
from basketd_daemon.directory.names import original_name
from basketd_daemon.engine.engine import Engine
from basketd_daemon.engine.ledger.submission import Receipt
from basketd_daemon.engine.options import KEEP_ALL
from basketd_store import facts
from basketd_store.backups import cut_off
from basketd_store.database import FILE_NAME, Reader


def replay(state: Path, done: Path) -> Iterator[tuple[str, Receipt | BadInput]]:
    """In the order in which they were moved there, under the settings that the backup was made with.

    Files that the backup has are known by their name and content, so a day's margin costs nothing.
    """
    reader = Reader(state / FILE_NAME)
    with reader.reading() as connection:
        known = facts.read(connection)
    last = cut_off(reader).delivery
    files = [(path.stat().st_ctime_ns, path) for path in done.iterdir() if path.is_file() and not path.is_symlink()]
    since = (last.arrival - DAY) * 10**9 if last else 0
    engine = Engine(state, Mining.parse(known.mining or {}), Reading.parse(known.reading), KEEP_ALL)
    engine.start()
    try:
        engine.pause()
        for _, path in sorted(file for file in files if file[0] >= since):
            name = original_name(path.name)
            outcome = engine.submit(path, name, origin="replay", as_file=True, modified=path.stat().st_mtime)
            try:
                yield name, outcome.result()
            except BadInput as error:
                yield name, error
    finally:
        engine.stop()
