"""Calls that change what the daemon is doing. None is served over TCP."""

import asyncio
import os
from dataclasses import dataclass
from typing import TypedDict

from basketd.settings.fields import Group, switch
from basketd_daemon.daemon import Reloaded
from basketd_daemon.engine.storage.checkpointer import CheckpointReport
from basketd_daemon.http.endpoint import Call, endpoint


@dataclass(frozen=True)
class Consent(Group):
    yes: bool = switch("Go ahead even if stored data is discarded.")


class Paused(TypedDict):
    """Whether mining is now paused."""

    paused: bool


class Stopped(TypedDict):
    """The process is about to exit."""

    stopped: bool
    pid: int


@endpoint("POST", "/v1/checkpoint", local_only=True)
async def checkpoint(call: Call) -> CheckpointReport:
    """Save the results now."""
    return await asyncio.to_thread(call.engine.checkpoint)


@endpoint("POST", "/v1/pause", local_only=True)
async def pause(call: Call) -> Paused:
    """Stop mining. Deliveries are still stored, and answers are marked stale."""
    call.engine.pause()
    return {"paused": True}


@endpoint("POST", "/v1/resume", local_only=True)
async def resume(call: Call) -> Paused:
    """Mine again, and catch up."""
    call.engine.resume()
    return {"paused": False}


@endpoint(
    "POST",
    "/v1/reload",
    Consent,
    errors={
        400: "The configuration is bad, and the old one stays.",
        409: "Stored data would go, and `yes` is not set.",
    },
    local_only=True,
)
async def reload(call: Call) -> Reloaded:
    """Read the configuration again. Results are rebuilt in the background."""
    return await call.daemon.reload(call.options(Consent).yes)


@endpoint("POST", "/v1/stop", local_only=True, while_starting=True)
async def stop(call: Call) -> Stopped:
    """Checkpoint and exit. The answer comes once the state is closed, and another daemon may take it."""
    call.daemon.stop_asked.set()
    await call.daemon.stopped.wait()
    return {"stopped": True, "pid": os.getpid()}


routes = [checkpoint, pause, resume, reload, stop]
