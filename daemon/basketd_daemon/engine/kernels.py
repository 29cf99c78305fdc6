"""Load the kernels at a start, healing their cache if it is damaged."""

import json
import logging
import shutil
import time
import zlib
from contextlib import suppress
from pathlib import Path

from basketd import reading as readers
from basketd.api import warmup
from basketd.numeric import jit
from basketd.settings.mining import DAY
from basketd_daemon.engine.shared.crash_guard import CrashGuard, Step
from basketd_store import durable
from basketd_store.database import explained

logger = logging.getLogger("basketd.engine")

CHECKSUMS = "checksums.json"
SUPERSEDED_SECONDS = 30 * DAY  # an older version's kernels are kept that long, as it may still be in use


def warm_up(guard: CrashGuard) -> None:
    """Load or compile every kernel. Numba does not sync its cache, so a power cut can leave anything in it."""
    if guard.is_deadly(Step.KERNELS):
        guard.end(Step.KERNELS)
        _clear_cache("loading them ended the last starts")
    guard.begin(Step.KERNELS)
    try:
        with explained(jit.cache_root()):
            try:
                _check_cache(jit.cache_root())
                _load_kernels()
            except Exception as error:
                if isinstance(error, OSError) and error.errno:
                    raise
                _clear_cache(repr(error))
                _load_kernels()
    finally:
        guard.end(Step.KERNELS)
    with suppress(OSError):  # another daemon may be doing the same
        _drop_superseded(jit.cache_root())
        _seal_cache(jit.cache_root())


def _checksums(root: Path) -> dict[str, int]:
    """Numba replaces a file and never writes into one, so a name and an inode stand for one content."""
    found = {}
    for path in root.glob("*/*/*.nb[ic]"):
        with suppress(FileNotFoundError):
            found[f"{path.stat().st_ino} {path.relative_to(root)}"] = zlib.crc32(path.read_bytes())
    return found


def _sealed(root: Path) -> dict[str, int]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((root / CHECKSUMS).read_bytes()))
    return {}


def _check_cache(root: Path) -> None:
    """Numba would run damaged machine code, which may crash or may count wrongly."""
    sealed = _sealed(root)
    for name, checksum in _checksums(root).items():
        if sealed.get(name, checksum) != checksum:
            raise ValueError(f"the checksum of {Path(name).name} is wrong")


def _seal_cache(root: Path) -> None:
    if (checksums := _checksums(root)) != _sealed(root):
        with durable.replacing(root / CHECKSUMS) as draft:
            draft.write_text(json.dumps(checksums))


def _drop_superseded(root: Path) -> None:
    """Each folder is named after a package and a hash of its kernels."""
    successors: dict[str, float] = {}
    for made, folder in sorted(((each.stat().st_mtime, each) for each in root.glob("*-*/")), reverse=True):
        package = folder.name.rpartition("-")[0]
        if successors.get(package, time.time()) < time.time() - SUPERSEDED_SECONDS:
            shutil.rmtree(folder)
        successors[package] = made


def _load_kernels() -> None:
    readers.warm_up()
    warmup.warm_up()


def _clear_cache(cause: str) -> None:
    logger.warning("The compiled kernels in %s are damaged (%s), and are compiled again.", jit.cache_root(), cause)
    (jit.cache_root() / CHECKSUMS).unlink(missing_ok=True)
    for folder in jit.cache_root().iterdir():
        shutil.rmtree(folder, ignore_errors=True)
