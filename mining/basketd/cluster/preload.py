"""What a local worker does before its first task."""

import signal

import pyarrow as pa

import basketd.cluster.miner  # noqa: F401 (so that workers import it side by side with the scheduler's start)
from basketd.numeric.heap import reuse_freed_memory


def dask_setup(worker: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group, and the driver ends the rest
    pa.set_cpu_count(1)
    reuse_freed_memory()
