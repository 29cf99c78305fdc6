"""Who gets in where, with real other users and the shipped tmpfiles."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from basketd import reading as readers
from basketd.api import warmup
from basketd.numeric.kernel_cache import cache_root
from tests.daemons import BASKETD, Daemon, eventually

TMPFILES = Path(__file__).parents[2] / "systemd" / "basketd.tmpfiles"
BASKETD_GROUP, DROP_GROUP = 61000, 61001
GROUPS = {"daemon": [BASKETD_GROUP, DROP_GROUP], "operator": [61002, BASKETD_GROUP]}
GROUPS |= {"till1": [61003, DROP_GROUP], "till2": [61004, DROP_GROUP]}

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("setpriv"), reason="only root can become another user"
)


def become(user, *, may_read_all=False):
    """The interpreter may be in root's home, so Python needs `may_read_all`. That lets it write nothing more."""
    own, other = GROUPS[user]
    capabilities = ["--inh-caps=+dac_read_search,+lease", "--ambient-caps=+dac_read_search,+lease"]
    return ["setpriv", f"--reuid={own}", f"--regid={own}", f"--groups={other}", *capabilities * may_read_all]


def can(user, folder, command):
    return subprocess.run([*become(user), "sh", "-c", command], cwd=folder, capture_output=True).returncode == 0


@pytest.fixture
def tmp_path():
    """Pytest's own is closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture
def daemon(tmp_path):
    readers.warm_up()
    warmup.warm_up()
    env = {"NUMBA_CACHE_DIR": str(cache_root().parent)}
    daemon = Daemon(tmp_path, env=env, command=[*become("daemon", may_read_all=True), *BASKETD])
    daemon.state.mkdir(0o750)
    os.chown(daemon.state, BASKETD_GROUP, BASKETD_GROUP)
    os.chown(daemon.inbox, BASKETD_GROUP, DROP_GROUP)
    daemon.inbox.chmod(0o2770)
    yield daemon
    if daemon.process:
        daemon.kill()


def apply_tmpfiles(inbox):
    lines = [
        line.replace("/var/spool/basketd", "INBOX") for line in TMPFILES.read_text().splitlines() if "spool" in line
    ]
    text = "\n".join(lines).replace("basketd-drop", str(DROP_GROUP)).replace("basketd", str(BASKETD_GROUP))
    subprocess.run(["systemd-tmpfiles", "--create", "-"], input=text.replace("INBOX", str(inbox)).encode(), check=True)


def check_closed_to_another_till(inbox, paths):
    for path in paths:
        assert (inbox / path).exists()
        for command in ("cat {}", "rm {}", "mv {} mine", "echo more >> {}"):
            assert not can("till2", inbox, command.format(path)), (command, path)


@pytest.mark.skipif(not shutil.which("systemd-tmpfiles"), reason="systemd is not installed")
def test_a_till_cannot_touch_another_tills_files(daemon):
    inbox = daemon.inbox
    apply_tmpfiles(inbox)
    drops = "umask 0; mkdir till1; echo a:1:1 > a.txt; chmod 666 a.txt; echo b:1:1 > till1/b.txt; echo a b:1:1 > c.txt"
    assert can("till1", inbox, drops)
    (outside := inbox.parent / "outside").mkdir()
    outside.chmod(0o777)
    assert can("till1", outside, f"umask 0; echo d:1:1 > d.txt; mv d.txt {inbox}/till1/")
    waiting = ["a.txt", "till1/b.txt", "c.txt", "till1/d.txt"]
    check_closed_to_another_till(inbox, waiting)
    assert can("daemon", inbox, f"cat {' '.join(waiting)}")
    assert not can("till2", inbox, "mv done mine") and not can("till2", inbox, "mv till1 mine")

    daemon.start()
    eventually(lambda: not any((inbox / path).exists() for path in waiting))
    put_away = ["done/a.txt", "done/till1/b.txt", "rejected/c.txt", "rejected/c.txt.reason.txt"]
    check_closed_to_another_till(inbox, put_away)
    assert can("operator", inbox, f"cat {' '.join(put_away)} && mv rejected/c.txt .")


def test_done_is_closed_to_tills_also_where_the_directory_was_made_by_hand(daemon):
    assert can("daemon", daemon.inbox, "umask 007; mkdir done; echo old > done/old.txt")
    assert can("till2", daemon.inbox, "cat done/old.txt")
    assert can("till1", daemon.inbox, "echo a:1:1 > a.txt; echo a b:1:1 > b.txt")
    daemon.start()
    eventually((daemon.inbox / "rejected/b.txt").exists)
    check_closed_to_another_till(daemon.inbox, ["done/old.txt", "done/a.txt", "rejected/b.txt"])


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_an_operator_can_back_up_and_verify_a_daemon_that_is_not_running(daemon, tmp_path, how):
    daemon.start()
    daemon.client.push(b"a b\n", "a.txt")
    getattr(daemon, how)()
    (usb := tmp_path / "usb").mkdir()
    usb.chmod(0o777)
    assert can("operator", daemon.state, "cat basketd.db*") and not can("till1", daemon.state, "cat basketd.db")
    for words, said in ((["backup", usb / "shop.db"], "ends at batch 1"), (["verify"], "results at batch 1 equal")):
        command = [*become("operator", may_read_all=True), *BASKETD, *words, "--state", daemon.state]
        done = subprocess.run(command, env=daemon.popen_options["env"], capture_output=True, text=True)
        assert (done.returncode, said in done.stdout) == (0, True), done.stderr
