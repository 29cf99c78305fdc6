"""Commands that tell a running daemon what to do."""

from basketd.api.client import Client
from basketd_cli.options import State, TableOrJson, Yes
from basketd_cli.output import print_result
from basketd_cli.terminal import connect


def checkpoint(state: State = None, format: TableOrJson = "table") -> None:
    """Save the results now, so that the next start has nothing to replay.

    The daemon does this by itself, and acknowledged batches are safe without it.

    \b
    Examples:
      basketd checkpoint
    """
    answer = connect(state).post("/v1/checkpoint")
    print_result(answer, format, f"Saved at batch {answer['seq']:,}: {answer['bytes']:,} bytes written.")


def pause(state: State = None, format: TableOrJson = "table") -> None:
    """Stop mining until `resume` or a restart. Deliveries are still stored, and answers are marked stale.

    \b
    Examples:
      basketd pause
      basketd pause && basketd push archive/*.csv && basketd resume
    """
    answer = connect(state).post("/v1/pause")
    print_result(answer, format, "Mining is paused. Deliveries are still stored; `basketd resume` catches up.")


def resume(state: State = None, format: TableOrJson = "table") -> None:
    """Mine again after `pause`, and catch up.

    \b
    Examples:
      basketd resume
    """
    print_result(connect(state).post("/v1/resume"), format, "Mining has resumed.")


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
    outcome = "Reloaded." if answer["changes"] else "Reloaded. No setting has changed."
    print_result(answer, format, outcome, *(f"  {line}" for line in answer["changes"] + answer["notes"]))


def stop(state: State = None, format: TableOrJson = "table") -> None:
    """Stop the daemon: interrupt any search, write a checkpoint, and return once the state is closed.

    \b
    Examples:
      basketd stop
    """
    print_result(Client(state).post("/v1/stop"), format, "Stopped.")
