"""Mining an archive on a cluster, for `mine --cluster`. Dask is imported only once this is called."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from basketd.errors import BadSetting
from basketd.queries.options import Question
from basketd.settings.cluster import Cluster
from basketd_cli.local_mining import settings_of_miner
from basketd_cli.options import Given
from basketd_cli.progress import showing_progress
from basketd_cli.terminal import progress_bar

if TYPE_CHECKING:
    from basketd import Miner


@contextmanager
def mined_on(cluster: Cluster, files: list[Path], settings: Given, questions: list[Question]) -> Iterator[Miner]:
    """A miner whose workers have read the archive. Local ones end with the block."""
    address = _address_of(files)
    if not find_spec("distributed"):
        raise BadSetting("--cluster needs Dask, which is not installed. Add it: pip install 'basketd[cluster]'")
    with ExitStack() as running:
        with progress_bar("Starting the workers" if cluster.is_local else "Joining the cluster"):
            from basketd.cluster.connecting import connected
            from basketd.cluster.miner import ClusterMiner

            miner = ClusterMiner(**settings_of_miner(settings))
            client = running.enter_context(connected(cluster))
        with showing_progress(miner):
            miner.load(client, address, questions)
        yield miner


def _address_of(files: list[Path]) -> str:
    """Workers have another working directory."""
    path = files[0]
    is_on_s3 = str(path).startswith("s3:/")
    if len(files) > 1 or not (is_on_s3 or path.is_dir()):
        wrong = "more than one was given" if len(files) > 1 else f"{path} is no folder"
        raise BadSetting(f"--cluster mines one archive that `basketd sync` has written, and {wrong}.")
    return str(path if is_on_s3 else path.absolute())
