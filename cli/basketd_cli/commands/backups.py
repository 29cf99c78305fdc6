"""`backup`, `restore` and `verify`. They open the state themselves, so they work when no daemon does."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from basketd.api.addresses import SYSTEM_STATE, own_state
from basketd.api.client import NoDaemon
from basketd.errors import BadSetting, BasketdError
from basketd.output.inert import inert
from basketd.output.text import counted
from basketd_cli.options import State, TableOrJson
from basketd_cli.output import print_json, print_result
from basketd_cli.terminal import connect, progress_bar, prose_aside, say

if TYPE_CHECKING:
    from basketd_daemon.engine.storage.verification import Verdict
    from basketd_store.backups import CutOff


def _directory(state: str | None) -> Path:
    if state is None:
        return SYSTEM_STATE if SYSTEM_STATE.exists() and not own_state().exists() else own_state()
    if state.startswith(("http://", "https://")):
        raise BadSetting("This command opens the state itself. Run it on the daemon's machine, with --state DIR.")
    return Path(state)


def _ending(cut_off: CutOff) -> str:
    if (last := cut_off.delivery) is None:
        return "It holds no delivery."
    arrived = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(last.arrival))
    name = last.name.decode(errors="backslashreplace")
    return f"It ends at batch {cut_off.seq}, with delivery {last.number}, {name}, which arrived {arrived}."


def backup(
    file: Annotated[Path, typer.Argument(help="Where to write it. An earlier backup of the same stream is replaced.")],
    state: State = None,
    format: TableOrJson = "table",
) -> None:
    """Copy the whole state into one checked file. The daemon may be running, and is not held up.

    \b
    Examples:
      basketd backup /mnt/usb/shop.db
    """
    from basketd_store.backups import back_up

    with progress_bar("Copying and checking"):
        cut_off = back_up(_directory(state), file)
    size = file.stat().st_size
    document = {"file": str(file), "bytes": size, "seq": cut_off.seq}
    print_result(document, format, f"Wrote {file}: {size:,} bytes. {_ending(cut_off)}")


def restore(
    file: Annotated[Path, typer.Argument(help="A file made by `basketd backup`.")],
    state: State = None,
    replay: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="Then deliver the later files in this done/."),
    ] = None,
    format: TableOrJson = "table",
) -> None:
    """Put a backup in the place of the state, which is kept beside it. Stop the daemon first.

    \b
    Examples:
      basketd restore /mnt/usb/shop.db
      basketd restore /mnt/usb/shop.db --replay inbox/done
    """
    from basketd_store import backups

    directory = _directory(state)
    cut_off, kept = backups.restore(file, directory)
    try:
        with prose_aside(format):
            print(inert(f"Restored {file}. {_ending(cut_off)} Nothing later is counted."))
            if kept:
                print(inert(f"The state that it replaces is kept in {kept}."))
            rejected = _replay(directory, replay) if replay else 0
            if not replay:
                print("To count the later files of a watched directory again, repeat this with --replay INBOX/done.")
            print("Later pushes must be sent again. Those that the backup has will be known as duplicates.")
            print(
                "Later retractions and replacements are undone: make them again. `basketd batches` shows what counts."
            )
    finally:
        _hand_over(directory)
    if format == "json":
        print_json({"file": str(file), "seq": cut_off.seq, "kept": kept and str(kept), "rejected": rejected})
    if rejected:
        raise BasketdError(
            f"The backup is restored, but the sales of {counted(rejected, 'rejected file')} are missing. Mend the "
            f"causes above, then drop those files from {replay} into the watched directory again."
        )


def _replay(state: Path, done: Path) -> int:
    """Returns how many files were rejected."""
    from basketd_daemon.replay import replay

    say(f"Replaying {done}.")
    new = known = rejected = 0
    for name, outcome in replay(state, done):
        if isinstance(outcome, BasketdError):
            rejected += 1
            say(str(outcome))
        elif outcome.duplicate:
            known += 1
        else:
            new += 1
            print(inert(f"{name}: {counted(outcome.baskets, 'basket')}"))
    print(f"Replayed {counted(new, 'file')}; the backup already had {known:,}.")
    return rejected


def _hand_over(state: Path) -> None:
    """What root has restored must belong to the daemon's user."""
    if os.geteuid() == 0:
        owner = state.stat()
        for pattern in ("basketd.*", "under-way.json", "replaced-*", "bad-rows", "bad-rows/*.txt"):
            for path in state.glob(pattern):
                if not path.parent.is_symlink() or path.parent == state:
                    os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def verify(
    file: Annotated[Path | None, typer.Argument(help="A backup to check. Default: the state.")] = None,
    state: State = None,
    format: TableOrJson = "table",
) -> None:
    """Check every checksum, and compare the results with a fresh mining run. It fails if anything is wrong.

    \b
    Examples:
      basketd verify
      basketd verify /mnt/usb/shop.db
    """
    with progress_bar("Checking, and mining afresh"):
        report = _verify_file(file) if file else _verify_state(state)
    print_result(report, format, *report["problems"], *report["notes"], _verdict(report))
    if not report["ok"]:
        raise typer.Exit(1)


def _verify_state(state: str | None) -> Verdict:
    try:
        return cast("Verdict", connect(state).post("/v1/verify"))
    except NoDaemon:
        from basketd_store.database import FILE_NAME

        return _verify_file(_directory(state) / FILE_NAME)


def _verify_file(path: Path) -> Verdict:
    from basketd.numeric.budget import Budget
    from basketd_daemon.engine.storage.verification import verify
    from basketd_store.backups import in_current_format, open_existing
    from basketd_store.integrity import problems_in

    with in_current_format(open_existing(path)) as reader:
        return verify(reader, problems_in(reader), Budget())


def _verdict(report: Verdict) -> str:
    if not report["ok"]:
        return f"Found {counted(len(report['problems']), 'problem')}. Put a sound backup in place: basketd restore FILE"
    if report["seq"] is None:
        return "The file is sound."
    sizes = ", ".join(f"{name} {size:,}" for name, size in report["compared"].items())
    return f"The file is sound, and the results at batch {report['seq']} equal a fresh run's: {sizes}."
