import shlex
import signal
import subprocess
from contextlib import contextmanager

from rich.cells import cell_len

from tests.daemons import BASKETD, eventually, running
from tests.views.shops import BAD_FILE, SETTINGS, deliver, hostile_days


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words]
        return subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", check=True).stdout

    def showing(self, *texts):
        def lines():
            screen = self.tmux("capture-pane", "-p")
            return all(text in screen for text in texts) and screen.splitlines()

        return eventually(lines)


@contextmanager
def watching(daemon, folder):
    terminal, watch = Terminal(folder / "tmux"), shlex.join([*BASKETD, "watch", "--state", str(daemon.state)])
    script = f'before=$(stty -g); {watch}; echo "ended $?"; [ "$before" = "$(stty -g)" ] && echo "as it was"; read _'
    terminal.tmux("new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", script)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-server")


def test_it_lives_through_deliveries_a_resize_and_a_restart(tmux, tmp_path):
    files = hostile_days()
    with running(tmp_path, *SETTINGS) as daemon, watching(daemon, tmp_path) as terminal:
        terminal.showing("Waiting for sales", "No basket has been counted", "0 baskets a minute")
        deliver(daemon, files[:-1])
        daemon.drop("bad.csv", BAD_FILE)
        lines = terminal.showing("at batch 11", "Needs attention", "bad.csv line 2", "q leaves", "\\x1b[2J")
        assert len(lines) == 24 and lines[0].startswith("basketd") and lines[-1].startswith("q leaves")
        assert sum("█" in line and " + " in line for line in lines) >= 8
        assert " 0 baskets a minute" not in "".join(lines)
        assert "owned" not in terminal.tmux("display-message", "-p", "#{pane_title}")

        for width, height in ((150, 40), (40, 12), (80, 24)):
            terminal.tmux("resize-window", "-x", width, "-y", height)

            def is_redrawn(width=width, height=height):
                lines = terminal.showing("basketd ·", "Needs attention", "Rejected", "q leaves")
                return cell_len(lines[0]) == width - 1 and lines[height - 1].startswith("q leaves")

            eventually(is_redrawn)

        daemon.kill()
        terminal.showing("Not answering", "this is what it said last", "to batch 11")
        daemon.start()
        deliver(daemon, files[-1:])
        terminal.showing("to batch 12", "at batch 12", "Needs attention")

        daemon.process.send_signal(signal.SIGSTOP)
        terminal.tmux("send-keys", "q")
        assert "Best combinations" not in "".join(terminal.showing("ended 0", "as it was"))


def test_a_pipe_gets_one_plain_screen(hostile_shop):
    done = hostile_shop.cli("watch", "--currency", "CHF")
    best = hostile_shop.client.top(min_size=2)["itemsets"][0]
    assert done.returncode == 0 and f"CHF\u00a0{best['utility']:.2f}" in done.stdout
    assert "\x1b" not in done.stdout and max(map(cell_len, done.stdout.splitlines())) <= 80
