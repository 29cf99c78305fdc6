"""Starting, reloading and stopping the real process."""

import io
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from basketd import limits
from basketd.api.addresses import socket_address
from basketd.api.client import Client, Refused
from basketd.numeric.kernel_cache import cache_root
from tests.daemons import BASKETD, PATIENCE, Daemon, basketd, eventually, running


def dense_baskets():
    """Any search for all of its combinations would run for days."""
    chance = random.Random(1)
    return "".join(" ".join(map(str, chance.sample(range(90), 70))) + "\n" for _ in range(3000)).encode()


def messages(notify_socket, until):
    """What the daemon tells systemd, up to the message that holds `until`."""
    heard = [notify_socket.recv(4096).decode()]
    while until not in heard[-1]:
        heard.append(notify_socket.recv(4096).decode())
    return heard


def test_systemd_hears_of_each_step_and_a_restart_has_the_same_answers(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # an abstract address
        systemd.settimeout(120)
        env = {"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode(), "WATCHDOG_USEC": "600000"}
        daemon = Daemon(tmp_path, "--min-support", 1, env=env)
        daemon.spawn()
        try:
            first = messages(systemd, "EXTEND_TIMEOUT_USEC=")
            with pytest.raises(Refused, match="is starting") as starting:
                Client(daemon.state, patience=0).status()
            assert starting.value.status == 503
            assert not any("WATCHDOG" in each for each in first + messages(systemd, "READY=1"))
            Client(daemon.state, patience=0).push(b"a b:3:1 2\n", "a.txt")
            assert messages(systemd, "Batch 1,")[-1] == "WATCHDOG=1\nSTATUS=Batch 1, 1 basket."
            daemon.process.send_signal(signal.SIGHUP)
            messages(systemd, "RELOADING=1")
            messages(systemd, "READY=1")
            top = daemon.client.top()
            daemon.process.terminate()
            messages(systemd, "STOPPING=1")
            assert daemon.process.wait(30) == 0
            assert not (daemon.state / "basketd.sock").exists()
            assert daemon.cli("status").returncode == 3
            daemon.popen_options["env"].pop("NOTIFY_SOCKET")
            daemon.start()
            assert daemon.client.top() == top
            assert daemon.client.status()["since_start"]["searches"] == 0
        finally:
            daemon.kill()


def test_reload_takes_a_good_file_and_refuses_a_bad_one(tmp_path):
    (config := tmp_path / "basketd.toml").write_text("min-support = 1\ntheta = 0\n")
    with running(tmp_path, "--config", config, "--theta", 1) as daemon:
        daemon.client.push(b"a b\na\nc\n", "a.txt")
        config.write_text("min-support = 2\ntheta = 3\n")
        assert daemon.cli("reload").stdout == "Reloaded.\n  min-support: 1 -> 2\n"
        status = eventually(
            lambda: (status := daemon.client.status())["generation"] > 1 and not status["stale"] and status
        )
        assert (status["thresholds"]["min_support"], status["thresholds"]["theta"]) == (2, 1)

        config.write_text('min-support = "lots"\n')
        refused = daemon.cli("reload")
        assert (refused.returncode, "old configuration stays" in refused.stderr) == (2, True)
        assert "lots" in daemon.client.status()["problems"]["configuration"]
        assert daemon.client.get("/v1/settings")["settings"]["min_support"] == "2"

        config.write_text('min-support = 2\nlisten = 0\ntoken-file = "token"\n')
        (tmp_path / "token").write_text("0123456789abcdef")
        with pytest.raises(Refused, match="changing listen takes a restart"):
            daemon.client.post("/v1/reload")

        config.write_text("min-support = 2\nleave-files = true\n")
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: not daemon.client.status()["problems"])
        daemon.drop("b.txt", b"a b\n")
        assert daemon.wait_for(2)["baskets"] == 4

        config.write_text("min-support = 2\nhorizon = 1\n")
        with pytest.raises(Refused, match="--yes"):
            daemon.client.post("/v1/reload")
        assert (daemon.inbox / "b.txt").exists()
        daemon.client.post("/v1/reload", yes=True)
        eventually(lambda: daemon.client.status()["history"]["baskets"] == 1)


def test_keeping_files_for_less_long_needs_consent_if_some_would_go(tmp_path):
    (config := tmp_path / "basketd.toml").write_text("")
    with running(tmp_path, "--config", config) as daemon:
        daemon.drop("a.txt", b"a b\n")
        done = daemon.inbox / "done" / "a.txt"
        eventually(done.exists)
        config.write_text('keep-done = "1d"\n')
        assert daemon.cli("reload").returncode == 0
        assert daemon.stop() == 0
        eventually(lambda: time.time() > done.stat().st_ctime + 1)
        config.write_text('keep-done = "1s"\n')
        daemon.spawn()
        assert daemon.process.wait(PATIENCE) == 1
        assert "--keep-done 1s would delete 1 file" in daemon.log and done.exists()
        daemon.settings.append("--yes")
        daemon.start()
        eventually(lambda: not done.exists())


@pytest.mark.parametrize("how", ["stop", "Ctrl-C"])
def test_a_running_search_is_interrupted_and_its_batch_is_kept(tmp_path, how):
    with running(tmp_path, "--min-support", "off", "--min-utility", 10_000, "--search-time", "1d") as daemon:
        answers = []
        waiting = threading.Thread(target=lambda: answers.append(daemon.client.push(dense_baskets(), "dense.txt")))
        waiting.start()
        search = eventually(lambda: daemon.client.status()["search"])
        assert search["step"] == "Searching for what earns most" and search["done"] < search["total"]
        assert f"of {search['total']} parts done" in daemon.cli("status").stdout
        if how == "stop":
            assert daemon.cli("stop").stdout == "Stopped.\n"
        else:
            daemon.process.send_signal(signal.SIGINT)
        assert daemon.process.wait(20) == 0
        waiting.join()
        assert [(answer["baskets"], answer["stale"]) for answer in answers] == [(3000, True)]


def test_questions_whose_clients_have_gone_hold_nobody_up(tmp_path):
    """Each would search for all of its 10 s, two at a time."""
    with running(tmp_path, "--min-support", "off", "--top-k", 1, "--min-baskets", 1) as daemon:
        daemon.client.push(dense_baskets() + b"lone\n" * 250_000, "dense.txt")
        with ExitStack() as clients, socket_address(daemon.state) as address:
            for _ in range(40):
                channel = clients.enter_context(socket.socket(socket.AF_UNIX))
                channel.connect(address)
                channel.sendall(b"GET /v1/top?without=lone&max_size=12 HTTP/1.1\r\n\r\n")
            assert not select.select([channel], [], [], 0.3)[0]
        answer = Client(daemon.state, timeout=limits.QUERY_SECONDS * 3).top(with_="lone")
        assert [row["items"] for row in answer["itemsets"]] == [["lone"]]
        assert "failed" not in daemon.log


def test_a_signal_during_the_start_ends_it_cleanly(tmp_path):
    daemon = Daemon(tmp_path, env={"NUMBA_CACHE_DIR": str(tmp_path / "empty-cache")})
    daemon.spawn()
    try:
        eventually(lambda: "compiled" in daemon.log, 60)
        assert daemon.stop() == 0
        assert "Ready" not in daemon.log
    finally:
        daemon.kill()


def test_a_push_outlives_a_crash_and_commands_find_the_users_own_daemon(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delenv("BASKETD_STATE", raising=False)
    daemon = Daemon(tmp_path)
    daemon.state = tmp_path / "basketd"
    daemon.start()
    try:
        daemon.process.send_signal(signal.SIGSTOP)
        sent, answers = threading.Event(), []

        class Body(io.BytesIO):
            def read(self, size=-1):
                sent.set()
                return super().read(size)

        pushing = threading.Thread(target=lambda: answers.append(Client().push(Body(b"a b\n"), "a.txt")))
        pushing.start()
        assert sent.wait(20)
        daemon.kill()
        daemon.start()
        pushing.join()
        assert [answer["seq"] for answer in answers] == [1]

        closed, output = os.pipe()
        os.close(closed)
        quiet = subprocess.run([*BASKETD, "status"], stdout=output, stderr=subprocess.PIPE)
        os.close(output)
        assert (quiet.returncode, quiet.stderr) == (-signal.SIGPIPE, b"")
        assert basketd("checkpoint").stdout.startswith("Saved at batch 1")
    finally:
        daemon.kill()


def test_wrong_usage_exits_with_2_and_makes_nothing(tmp_path):
    done = basketd("run", "--state", tmp_path / "state", "--window", "soon")
    assert (done.returncode, "--window 'soon'" in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())
    assert basketd("push", "a", "b", "--id", "x").returncode == 2


def test_the_shell_completes_commands_and_generated_flags():
    def completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_BASKETD_COMPLETE": "complete_bash"}
        return basketd(env=os.environ | words).stdout.split()

    assert completions("basketd sta") == ["status"]
    assert completions("basketd run --min-s") == ["--min-support"]


def test_a_pager_may_pause_and_one_too_many_fails_loudly(tmp_path):
    impatient = """
from basketd import limits
from basketd_cli.main import main
from basketd_daemon.http.connections import Connection
limits.CLIENT_SILENCE_SECONDS, limits.PAUSED_READERS = 1.5, 1
stalled_for = Connection.stalled_for
def telling(self, now):
    if (seconds := stalled_for(self, now)) > limits.CLIENT_SILENCE_SECONDS and not hasattr(self, "told"):
        self.told = print("A client has stalled.", flush=True)
    return seconds
Connection.stalled_for = telling
main()
"""
    options = {"env": {"WATCHDOG_USEC": "150000"}, "command": [sys.executable, "-c", impatient]}
    with running(tmp_path, "--min-support", 1, "--min-utility", "off", **options) as daemon:
        daemon.client.push(" ".join(f"item-{n}" for n in range(17)).encode(), "a.txt")
        words = [*BASKETD, "itemsets", "--set", "frequent", "--all", "--format", "csv", "--state", daemon.state]
        pagers = []
        for count in (1, 2):
            pagers.append(subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
            eventually(lambda count=count: daemon.log.count("has stalled") == count)
        rows = pagers[1].stdout.read()
        (_, complaint), _ = (pager.communicate() for pager in pagers)
    assert [pager.returncode for pager in pagers] == [3, 0]
    assert b"not complete" in complaint and rows.count(b"\n") == 2**17


def test_a_start_with_sound_kernels_compiles_nothing(tmp_path):
    def kernels():
        return {path: path.stat().st_ino for path in (tmp_path / "cache").rglob("*.kernel")}

    with running(tmp_path):
        shutil.copytree(cache_root(), tmp_path / "cache" / cache_root().name)  # other programs may add to the real one
    compiled = kernels()
    with running(tmp_path, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")}):
        assert compiled and kernels() == compiled
