"""`mine`, `demo`, the examples and the manual's code, as processes."""

import json
import os
import re
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from basketd.simulation import shop_files
from tests.daemons import BASKETD, PATIENCE, basketd, running

ROOT = Path(__file__).parents[2]


def python(*words, **options):
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_mine_takes_files_and_standard_input_in_order_and_a_flag_beats_the_file(tmp_path):
    (first := tmp_path / "first.txt").write_text("x:9:9\n")
    (config := tmp_path / "basketd.toml").write_text('window = "2"\nmin-utility = 100\nwatch = "inbox"\n')
    words = ["mine", first, "-", "--config", config, "--min-utility", 1, "--batch-size", 1, "--format", "json"]
    answer = json.loads(basketd(*words, input="a b:3:1 2\na b:5:1 4\n").stdout)
    assert answer["seq"] == 3
    assert [(row["items"], row["support"], row["utility"]) for row in answer["itemsets"]] == [(["a", "b"], 2, 8)]


def test_a_bare_mine_leads_with_bundles_but_its_data_formats_stay_chuis(tmp_path):
    files = [tmp_path / name for name, _ in shop_files(days=7)]
    for path, (_, content) in zip(files, shop_files(days=7), strict=True):
        path.write_bytes(content)

    bundles, _, chuis = basketd("mine", *files).stdout.partition("What earns most")

    assert bundles.startswith("Bundles") and "Baby wipes + Nappies" in bundles and "Utility" in chuis
    assert "Left out as postage, fees or placeholders: Carrier bag." in bundles
    assert json.loads(basketd("mine", *files, "--format", "json").stdout)["query"] == "top"


def test_mine_tells_of_repeats_and_bad_rows_beside_its_table(tmp_path):
    [(_, content)] = shop_files(days=1)
    (tmp_path / "day.csv").write_bytes(content + b"1,2025-04-07 09:00:00,0101,Apples,many,1.90\n")
    (tmp_path / "day (1).csv").write_bytes(content)
    done = basketd("mine", "day.csv", "day (1).csv", "--bad-rows", "1%", "--set", "ndis", cwd=tmp_path)
    assert "Milk" in done.stdout
    assert "counted once" in done.stderr
    assert "many" in done.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["missing.csv"], 1, "missing.csv cannot be read"),
        (["-", "--min-support", "lots"], 2, "--min-support 'lots'"),
        (["-", "--closed"], 2, "Add --set frequent"),
    ],
)
def test_mine_fails_with_a_message(words, status, message):
    done = basketd("mine", *words, input="")
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_mine_says_that_it_compiles_and_ctrl_c_ends_it_quietly(tmp_path):
    (path := tmp_path / "tiny.txt").write_text("a b\n")
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    with subprocess.Popen([*BASKETD, "mine", path], stderr=subprocess.PIPE, text=True, env=cold) as process:
        assert "Compiling" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == -signal.SIGINT
        assert "Traceback" not in process.stderr.read()


def test_the_demo_finds_the_promotion_and_survives_its_kill(tmp_path):
    done = basketd("demo", "--keep", tmp_path / "shop")
    assert done.returncode == 0, done.stderr
    assert "Prosecco" in done.stdout.partition("$ basketd trends")[2].partition("SIGKILL")[0]
    assert "Baby wipes + Nappies" in done.stdout.partition("$ basketd bundles")[2].partition("$ basketd")[0]
    assert "Nothing was lost or counted twice" in done.stdout
    report = tmp_path / "shop" / "basketd-demo.html"
    assert done.stdout.endswith(f"{report.as_uri()}\n") and "Prosecco" in report.read_text()
    assert basketd("status", "--state", tmp_path / "shop" / "state").returncode == 3


def test_a_demo_that_is_told_to_end_leaves_no_daemon(tmp_path):
    with subprocess.Popen([*BASKETD, "demo", "--keep", tmp_path / "shop"], stdout=subprocess.PIPE, text=True) as demo:
        next(line for line in demo.stdout if "Dropping" in line)
        demo.terminate()
        assert demo.wait(30) == 128 + signal.SIGTERM
    assert basketd("status", "--state", tmp_path / "shop" / "state").returncode == 3


def test_the_daemon_joins_receipts_across_files_and_restarts_as_mine_does(tmp_path):
    first, second = (content.splitlines(keepends=True) for _, content in shop_files(days=2))
    lines = first[1:] + second[1:]
    (whole := tmp_path / "whole.csv").write_bytes(first[0] + b"".join(lines))
    cuts = [at for at in range(1, len(lines)) if lines[at][:6] == lines[at - 1][:6]][100::700]
    with running(tmp_path) as daemon:
        for start, stop in pairwise([0, *cuts, len(lines)]):
            daemon.client.push(first[0] + b"".join(lines[start:stop]), "part.csv")
            if stop == cuts[1]:
                daemon.kill()
                daemon.start()
        daemon.client.push(whole)
        for ours, theirs in (("top", "chui"), ("itemsets", "ndis")):
            answers = (
                daemon.cli(ours, "--all", "--format", "csv"),
                basketd("mine", whole, "--set", theirs, "--all", "--format", "csv"),
            )
            assert answers[0].stdout == answers[1].stdout
            assert "Milk" in answers[0].stdout


def test_the_in_process_example():
    printed = python(ROOT / "examples" / "in_process.py")
    assert printed.startswith("['scone', 'tea'] earned 11")
    assert "With nappies, offer Baby wipes" in printed
    assert "Prosecco" in printed.partition("Rising:")[2]


def test_the_client_example_and_the_manual(tmp_path):
    for number, (_, content) in enumerate(shop_files(days=2), 1):
        (tmp_path / f"day{number}.csv").write_bytes(content)
    manual = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL))
    with running(tmp_path) as daemon:
        environment = os.environ | {"BASKETD_STATE": str(daemon.state)}
        printed = python(ROOT / "examples" / "daemon_client.py", daemon.state)
        assert "With spaghetti, offer Pasta sauce" in printed
        assert python(ROOT / "examples" / "daemon_client.py", daemon.state) == printed
        assert "Chicken" in python("-c", manual, env=environment, cwd=tmp_path)
