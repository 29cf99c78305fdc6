"""Starting workers on this machine, or joining a cluster that runs already."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import dask
from distributed import Client, LocalCluster

from basketd.errors import ClusterFailed
from basketd.settings.cluster import Cluster

LOOPBACK = "127.0.0.1"  # Dask runs whatever reaches its ports
CONNECTING_SECONDS = 10
WAITING_SECONDS = 60  # for a first worker

_FOR_ANY = {"distributed.admin.large-graph-warning-threshold": "4GiB"}
_FOR_LOCAL = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,  # these three only feed the dashboard, and take cores from the workers
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.memory.target": 0.35,  # shards beyond this share go to disk, which leaves room for a search
    "distributed.worker.memory.spill": 0.6,
    "distributed.worker.memory.pause": False,  # with one thread, nothing else would free memory meanwhile
    "distributed.worker.memory.spill-compression": False,
}


@contextmanager
def connected(settings: Cluster) -> Iterator[Client]:
    """Local workers end with the block, and their files go. Raises ClusterFailed."""
    for name in ("distributed", "distributed.client"):  # what matters reaches the driver as an exception
        logging.getLogger(name).setLevel(logging.CRITICAL)
    connecting = _started(settings) if settings.is_local else _joined(str(settings.cluster))
    with dask.config.set(_FOR_ANY), connecting as client:
        yield client


@contextmanager
def _started(settings: Cluster) -> Iterator[Client]:
    with (
        tempfile.TemporaryDirectory(prefix="basketd-cluster-") as folder,
        dask.config.set(_FOR_LOCAL | {"temporary-directory": folder}),
        LocalCluster(
            n_workers=settings.cluster,
            threads_per_worker=1,
            memory_limit=int(settings.worker_memory),
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",  # its HTTP server cannot be turned off, but here it serves nothing
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            preload=["basketd.cluster.preload"],
        ) as cluster,
        Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        yield client


@contextmanager
def _joined(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterFailed(f"No Dask scheduler answers at {address}: {error}. Check that it runs.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WAITING_SECONDS)
        except TimeoutError:
            raise ClusterFailed(f"The cluster at {address} has no workers. Start one: dask worker {address}") from None
        check_versions(client, address, own=version("basketd"))
        yield client


def check_versions(client: Client, address: str, own: str) -> None:
    """Tasks name basketd's functions, so another version would run other code. The scheduler loads them too."""
    found = client.run(version, "basketd", on_error="return")
    try:
        found[address] = client.run_on_scheduler(version, "basketd")
    except ImportError as error:
        found[address] = error
    for process, its in found.items():
        if its != own:
            has = f"basketd {its}" if isinstance(its, str) else "no basketd"
            raise ClusterFailed(f"{process} has {has}, and this is {own}. Install the same one on the whole cluster.")
