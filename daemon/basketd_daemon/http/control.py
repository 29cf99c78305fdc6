"""Calls that change what the daemon is doing. None is served over TCP."""

import asyncio
import os
from dataclasses import dataclass
from typing import Any

from basketd.settings.fields import Group, switch
from basketd_daemon.http.endpoint import Call, endpoint


@dataclass(frozen=True)
class Consent(Group):
    yes: bool = switch("Go ahead even if stored data is discarded.")


@endpoint("POST", "/v1/checkpoint", answer="The checkpoint's `seq` and `bytes`.", local_only=True)
async def checkpoint(call: Call) -> dict[str, Any]:
    """Save the results now."""
    return await asyncio.to_thread(call.engine.checkpoint)


@endpoint("POST", "/v1/pause", answer="`paused`.", local_only=True)
async def pause(call: Call) -> dict[str, Any]:
    """Stop mining. Deliveries are still stored, and answers are marked stale."""
    call.engine.pause()
    return {"paused": True}


@endpoint("POST", "/v1/resume", answer="`paused`.", local_only=True)
async def resume(call: Call) -> dict[str, Any]:
    """Mine again, and catch up."""
    call.engine.resume()
    return {"paused": False}


@endpoint(
    "POST",
    "/v1/reload",
    Consent,
    answer="`changes` to the settings, and `notes`.",
    errors={
        400: "The configuration is bad, and the old one stays.",
        409: "Stored data would go, and `yes` is not set.",
    },
    local_only=True,
)
async def reload(call: Call) -> dict[str, Any]:
    """Read the configuration again. Results are rebuilt in the background."""
    return await call.daemon.reload(call.options(Consent).yes)


@endpoint("POST", "/v1/stop", answer="The daemon's `pid`.", local_only=True, while_starting=True)
async def stop(call: Call) -> dict[str, Any]:
    """Checkpoint and exit. The answer comes once the state is closed, and another daemon may take it."""
    await call.daemon.stop()
    return {"stopped": True, "pid": os.getpid()}


routes = [checkpoint, pause, resume, reload, stop]
