"""The units, and the daemon under the conditions that they set."""

import os
import re
import resource
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from basketd import reading as readers
from basketd.api import warmup
from basketd.api.client import Client, Refused
from basketd.numeric import kernel_cache
from tests.daemons import BASKETD, Daemon, eventually, running

UNITS = Path(__file__).parents[2] / "systemd"
SERVICES = sorted(UNITS.glob("*.service"))
NOBODY = 65534

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


def run(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True)


@needs_systemd
def test_the_units_verify():
    done = run("systemd-analyze", "verify", *SERVICES, *UNITS.glob("*.timer"))
    assert (done.returncode, [line for line in done.stderr.splitlines() if "basketd" in line]) == (0, [])


@needs_systemd
@pytest.mark.parametrize("unit", SERVICES, ids=lambda unit: unit.name)
def test_each_service_has_an_exposure_of_at_most_2(unit):
    assert run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit).returncode == 0


@pytest.mark.parametrize(
    "name", ["basketd.service", "basketd-backup.service", "basketd-backup.timer", "basketd-notify.service"]
)
def test_a_template_differs_only_in_its_paths(name):
    def settings(file):
        return re.sub("Description=.*", "", (UNITS / file).read_text())

    assert settings(name.replace(".", "@.")).replace("-%i", "").replace("%i", "basketd") == settings(name)


def test_a_hung_engine_starves_the_watchdog_and_a_stalled_client_is_dropped(tmp_path):
    hanging = """
import threading
from basketd import limits
from basketd.stream import stream
from basketd_cli.main import main
from basketd_daemon.engine import mining
add, mining.LOADING_SECONDS, limits.CLIENT_SILENCE_SECONDS = stream.Stream.add, 0.1, 1.5
stream.Stream.add = lambda self, new: threading.Event().wait() if "hang" in new.baskets.ids else add(self, new)
main()
"""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(20)
        env = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "150000"}
        with running(tmp_path, env=env, command=[sys.executable, "-c", hanging]) as daemon:
            while b"WATCHDOG=1" not in systemd.recv(4096):
                pass
            daemon.client.push(b"hang\n", "a.txt", wait=False)
            while b"is stuck" not in systemd.recv(4096):
                pass
            assert not any(b"WATCHDOG" in systemd.recv(4096) for _ in range(5))
            with pytest.raises(Refused, match="adding a batch"):
                daemon.client.get("/healthz")

            with socket.socket(socket.AF_UNIX) as stalled:
                stalled.settimeout(20)
                stalled.connect(str(daemon.state / "basketd.sock"))
                stalled.sendall(b"POST /v1/batches HTTP/1.1\r\nContent-Length: 9\r\n\r\na b")
                assert stalled.recv(4096).startswith(b"HTTP/1.1 408")


def test_a_full_disk_refuses_deliveries_keeps_files_and_heals(tmp_path):
    with running(tmp_path) as daemon:
        client = Client(daemon.state, patience=0)
        client.push(b"a b\n", "a.txt")
        _, hard = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, hard))
        daemon.drop("b.txt", b"c d\n")
        for body in (b"e f\n", b"e f\n" * 5_000_000):
            with pytest.raises(Refused) as refused:
                client.push(body, "c.txt")
            assert refused.value.status == 507
        eventually(lambda: {"storage", "directory"} <= set(client.status()["problems"]))
        assert (client.status()["baskets"], (daemon.inbox / "b.txt").exists()) == (1, True)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (hard, hard))
        assert daemon.wait_for(2)["baskets"] == 2
        eventually(lambda: not client.status()["problems"])


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="only root can become another user")
@pytest.mark.parametrize("has_cap_lease", [True, False])
def test_an_unprivileged_daemon_with_a_read_only_install_and_another_users_file(tmp_path, has_cap_lease):
    """It may read everywhere, as the interpreter may be in root's home, and write only in its own directories."""
    capabilities = "+dac_read_search" + ",+lease" * has_cap_lease
    become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    become += [f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    env = {"HOME": "/nonexistent", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    readers.warm_up()
    warmup.warm_up()
    shutil.copytree(kernel_cache.cache_root(), tmp_path / "cache" / kernel_cache.cache_root().name)
    daemon = Daemon(tmp_path, "--settle", "1s", env=env, command=[*become, *BASKETD])
    for path in [tmp_path, daemon.inbox, *(tmp_path / "cache").rglob("*")]:
        os.chown(path, NOBODY, NOBODY)
    try:
        with (daemon.inbox / "a.txt").open("wb", buffering=0) as file:
            file.write(b"a b\n")
            daemon.start()
            daemon.drop("b.txt", b"c d\n")
            eventually((daemon.inbox / "done" / "b.txt").exists)
            assert (daemon.inbox / "a.txt").exists() == has_cap_lease
            file.write(b"e f\n")
        eventually(lambda: daemon.client.status()["baskets"] == 3)
        assert ("CAP_LEASE" in daemon.log) != has_cap_lease
        assert daemon.stop() == 0
    finally:
        daemon.kill()
