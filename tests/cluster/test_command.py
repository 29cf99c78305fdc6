"""`mine --cluster` as a process: its workers' lives, S3, and what it says when it cannot go on."""

import json
import os
import signal
import subprocess
import sys
from random import Random

import psutil
import pytest

from basketd.archive.folders import Archive
from basketd.cluster import connecting
from basketd.errors import ClusterFailed
from tests.chain.archives import write_sync
from tests.cluster.shops import write_chain
from tests.daemons import BASKETD, eventually


def mine(*words, before=""):
    program = f"import sys; {before or 'pass'}; from basketd_cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", program, "mine", *map(str, words)], capture_output=True, text=True)


def test_local_workers_read_an_archive_on_s3(on_s3):
    write_chain(on_s3, Random(1), baskets=300, items=20, longest=4)
    words = [on_s3, "--set", "rules", "--min-support", 10, "--window", "3d", "--all", "--format", "json"]
    together = mine(*words, "--cluster", 2)
    assert (together.returncode, together.stderr) == (0, "")
    assert json.loads(together.stdout)["rules"]
    assert together.stdout == mine(*words, before="sys.modules['dask'] = sys.modules['distributed'] = None").stdout


def test_ctrl_c_in_mid_search_leaves_no_worker_and_no_file(tmp_path):
    """Each basket lacks one of 40 items, so every set is closed."""
    for store in ("north", "south"):
        baskets = {lacking + 1: {f"p{item}": 1 for item in range(40) if item != lacking} for lacking in range(40)}
        write_sync(tmp_path / "chain", store, baskets)
    (scratch := tmp_path / "scratch").mkdir()
    words = [*BASKETD, "mine", tmp_path / "chain", "--cluster", "2", "--top-k", "5", "--min-baskets", "1"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with psutil.Popen(words, stderr=subprocess.PIPE, env=environment, start_new_session=True) as driver:
        try:
            eventually(lambda: any(child.cpu_times().user > 3 for child in driver.children()))
            family = [driver, *driver.children(recursive=True)]
            listening = {each.laddr.ip for one in family for each in one.net_connections() if each.status == "LISTEN"}
            os.killpg(driver.pid, signal.SIGINT)
            assert driver.wait(30) == -signal.SIGINT
        finally:
            if driver.poll() is None:
                os.killpg(driver.pid, signal.SIGKILL)
        assert b"Traceback" not in driver.stderr.read()
    assert listening == {"127.0.0.1"}
    eventually(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("fault", ["damaged", "foreign"])
def test_a_bad_file_is_named(cluster, tmp_path, fault):
    write_sync(tmp_path, "north", {1: {"tea": 2, "bun": 1}})
    [part] = (tmp_path / "north").glob("*.parquet")
    bad = part if fault == "damaged" else part.with_name("notes.parquet")
    bad.write_bytes(part.read_bytes().replace(b"tea", b"tee", 1))
    done = mine(tmp_path, "--cluster", cluster.address)
    assert done.returncode == 1
    assert done.stderr.startswith(f"{Archive(tmp_path).name}/north/{bad.name} ")


@pytest.mark.parametrize(
    ("words", "before", "message"),
    [
        ("--cluster 2", "sys.modules['distributed'] = None", "pip install 'basketd[cluster]'"),
        ("--cluster 2 sales.csv", "", "mines one archive"),
        ("--cluster 0", "", "give from 1 to 256 workers, or a scheduler's address"),
        ("--cluster 2 --report x.html", "", "Leave out --report or --cluster"),
        ("--worker-memory 4GiB", "", "is for the workers that --cluster N starts"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, words, before, message):
    done = mine(tmp_path, *words.split(), before=before)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_another_version_on_the_cluster_is_refused(cluster):
    with pytest.raises(ClusterFailed, match=r"this is 0\.0\.1"):
        connecting.check_versions(cluster.client, cluster.address, own="0.0.1")
