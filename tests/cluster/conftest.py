"""A real scheduler and two real workers, each a process of its own on loopback."""

import pytest

from tests.chain.conftest import on_s3  # noqa: F401
from tests.cluster.processes import running_cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started
