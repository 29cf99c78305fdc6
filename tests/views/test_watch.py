import shlex
import signal
import subprocess
from contextlib import contextmanager

from rich.cells import cell_len

from basketd.output.status import Problem
from basketd_cli.views.attention import HEADLINES
from tests.daemons import BASKETD, eventually, running
from tests.views.shops import BAD_FILE, deliver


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


def test_it_lives_through_deliveries_a_resize_and_a_restart(tmux, tmp_path, files):
    with running(tmp_path) as daemon, watching(daemon, tmp_path) as terminal:
        terminal.showing("Waiting for sales", "No sales have arrived yet", "0 baskets a minute")
        deliver(daemon, files[:-1])
        daemon.drop("bad.csv", BAD_FILE)
        lines = terminal.showing("to 1 Jun 2025", "Needs attention", "bad.csv line 2", "▲", "Revenue by day")
        assert len(lines) == 24 and lines[0].startswith("basketd") and lines[-1].startswith("q leaves")
        assert sum(" + " in line for line in lines) >= 8 and "\\u200f" not in "".join(lines)
        assert " 0 baskets a minute" not in "".join(lines)
        assert "owned" not in terminal.tmux("display-message", "-p", "#{pane_title}")

        for width, height in ((150, 40), (40, 12), (80, 24)):
            terminal.tmux("resize-window", "-x", width, "-y", height)

            def is_redrawn(width=width, height=height):
                lines = terminal.showing("basketd ·", "Needs attention", "bad.csv", "q leaves")
                return cell_len(lines[0]) == width - 1 and lines[height - 1].startswith("q leaves")

            eventually(is_redrawn)

        daemon.kill()
        terminal.showing("Not answering", "These are its last figures", "What sells together")
        daemon.start()
        deliver(daemon, files[-1:])
        terminal.showing(f"{daemon.client.status()['window']['baskets']:,} baskets", "Needs attention")

        daemon.process.send_signal(signal.SIGSTOP)
        terminal.tmux("send-keys", "q")
        assert "What sells together" not in "".join(terminal.showing("ended 0", "as it was"))


def test_a_problem_is_told_in_a_managers_words(tmp_path):
    assert set(HEADLINES) == set(Problem) - {Problem.REJECTIONS}
    with running(tmp_path) as daemon:
        daemon.client.post("/v1/pause")
        assert "`basketd resume`" in daemon.client.status()["problems"]["stale"]
        shown = daemon.cli("watch").stdout
    assert "may not show the latest sales" in shown and "`" not in shown and "--" not in shown


def test_a_pipe_gets_one_plain_screen(shop):
    done = shop.cli("watch", "--currency", "CHF", "--store", "North")
    best = shop.client.bundles(store="North")["itemsets"][0]
    assert done.returncode == 0 and f"CHF\u00a0{best['worth']:,.0f}" in done.stdout and "store North" in done.stdout
    assert "\x1b" not in done.stdout and max(map(cell_len, done.stdout.splitlines())) <= 80
