"""A sync in a process of its own, which is killed at a chosen step."""

import itertools
import multiprocessing
import os
import signal

from basketd.api.client import Client
from basketd.archive.folders import Archive, ShopFolder
from basketd_cli.chain.syncing import Sync

STEPS_THAT_WRITE = [(Client, "post"), (ShopFolder, "_write"), (ShopFolder, "_move"), (ShopFolder, "drop")]


def is_killed_after(steps, state, address, store):
    """False if the sync ended in fewer steps."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([Sync.__module__, "pandas"])
    process = context.Process(target=_sync, args=(steps, state, address, store, dict(os.environ)))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _sync(steps, state, address, store, environment):
    os.environ.update(environment)
    done = itertools.count(1)

    def fatal(step):
        def counted(*arguments):
            result = step(*arguments)
            if next(done) == steps:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return counted

    for owner, name in STEPS_THAT_WRITE:
        setattr(owner, name, fatal(getattr(owner, name)))
    Sync(Client(state), Archive(address), store).run()
