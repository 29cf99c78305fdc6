"""`basketd dashboard`."""

import os
import secrets
import socket
from contextlib import suppress
from typing import Annotated

import typer

from basketd.errors import BasketdError
from basketd_cli.options import Given, State, TableOrJson, with_settings
from basketd_cli.output import print_result
from basketd_cli.terminal import connect, say
from basketd_cli.views.look import Look

LOOPBACK = "127.0.0.1"


@with_settings(Look)
def dashboard(
    given: Given,
    state: State = None,
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="The port on 127.0.0.1. 0 takes a free one.")
    ] = 8750,
    format: TableOrJson = "table",
) -> None:
    """Serve a live, read-only page about a running daemon, and print its link.

    The link holds a token that is new at each start, and works on this machine only. From another one, tunnel to it:
    ssh -L 8750:127.0.0.1:8750 SERVER basketd dashboard

    \b
    Examples:
      basketd dashboard
      basketd dashboard --title "Mill Road" --currency £
    """
    connect(state).status()
    try:
        listening = socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise BasketdError(f"--port {port} cannot be used: {reason}. Choose another, or 0 for a free one.") from None
    import uvicorn

    from basketd_cli.views.server import Dashboard

    token = secrets.token_urlsafe(24)
    app = Dashboard(state, Look.parse(given), token).app()
    config = uvicorn.Config(app, ws="none", lifespan="off", log_level="warning", timeout_graceful_shutdown=1)
    config.load()
    say("The dashboard is at this link, until you press Ctrl-C:")
    link = f"http://{LOOPBACK}:{listening.getsockname()[1]}/{token}/"
    print_result({"url": link}, format, link)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listening])
