"""Commands that tell a running daemon what to do."""

from basketd.api.client import Client
from basketd.output.inert import inert
from basketd.output.text import dumps
from basketd_cli.options import State, TableOrJson, Yes
from basketd_cli.terminal import connect


def checkpoint(state: State = None, format: TableOrJson = "table") -> None:
    """Save the results now, so that the next start has nothing to replay.

    The daemon does this by itself, and acknowledged batches are safe without it.

    \b
    Examples:
      basketd checkpoint
    """
    answer = connect(state).post("/v1/checkpoint")
    print(
        dumps(answer) if format == "json" else f"Saved at batch {answer['seq']:,}: {answer['bytes']:,} bytes written."
    )


def pause(state: State = None) -> None:
    """Stop mining until `resume` or a restart. Deliveries are still stored, and answers are marked stale.

    \b
    Examples:
      basketd pause
      basketd pause && basketd push archive/*.csv && basketd resume
    """
    connect(state).post("/v1/pause")
    print("Mining is paused. Deliveries are still stored; `basketd resume` catches up.")


def resume(state: State = None) -> None:
    """Mine again after `pause`, and catch up.

    \b
    Examples:
      basketd resume
    """
    connect(state).post("/v1/resume")
    print("Mining has resumed.")


def reload(yes: Yes = False, state: State = None, format: TableOrJson = "table") -> None:
    """Have the daemon read its configuration file again. A bad one is refused, and the old one stays.

    Results are rebuilt from stored data in the background, while the old answers are served as stale. Flags that the
    daemon was started with still beat the file.

    \b
    Examples:
      basketd reload
      basketd reload --yes
    """
    answer = connect(state).post("/v1/reload", yes=yes)
    lines = ["Reloaded." if answer["changes"] else "Reloaded. No setting has changed.", *answer["changes"]]
    print(dumps(answer) if format == "json" else "\n  ".join(map(inert, lines + answer["notes"])))


def stop(state: State = None) -> None:
    """Stop the daemon: interrupt any search, write a checkpoint, and return once the state is closed.

    \b
    Examples:
      basketd stop
    """
    Client(state).post("/v1/stop")
    print("Stopped.")
