"""With one small kernel in the place of the miners', which take too long to compile for a test."""

import os
import subprocess
import sys
import time

import pytest

FILES = {
    "bounds.py": "LIMIT = 1\nOTHER = 10\nUNUSED = 0\n",
    "steps.py": """
from typing import NamedTuple
from basketd.numeric.jit import step

Pair = NamedTuple("Pair", [("left", int), ("right", int)])

@step
def first(pair):
    return pair.left + 0
""",
    "small.py": """
import bounds, steps
from basketd.numeric.jit import kernel
from bounds import LIMIT
from steps import first

@kernel
def total(pair):
    return LIMIT + bounds.OTHER + first(pair)

print(total(steps.Pair(100, 200)), "loaded" if total.stats.cache_hits else "compiled")
""",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert run(tmp_path).stdout == "111 compiled\n"
    return tmp_path


def run(folder, cache="cache"):
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / cache)}
    return subprocess.run([sys.executable, "-B", "small.py"], cwd=folder, env=env, capture_output=True, text=True)


def test_a_kernel_is_compiled_again_when_and_only_when_something_in_it_changes(folder):
    for name, old, new, printed in [
        ("bounds.py", "UNUSED = 0", "UNUSED = 5  # and a comment", "111 loaded"),
        ("bounds.py", "LIMIT = 1", "LIMIT = 2", "112 compiled"),
        ("bounds.py", "OTHER = 10", "OTHER = 20", "122 compiled"),
        ("steps.py", "+ 0", "+ 1000", "1122 compiled"),
        ("steps.py", '("left", int), ("right", int)', '("right", int), ("left", int)', "1222 compiled"),
    ]:
        (folder / name).write_text((folder / name).read_text().replace(old, new))
        assert run(folder).stdout.strip() == printed


def test_a_damaged_kernel_is_never_run_and_unused_ones_go(folder):
    [code] = (folder / "cache").rglob("*.kernel")
    for days in (1, 31):
        code.with_name(f"old-{days}.kernel").touch()
        os.utime(code.with_name(f"old-{days}.kernel"), (0, time.time() - days * 86_400))
    content = code.read_bytes()
    at = content.index(b"\x7fELF") + 64
    for damaged in (b"", content[:at] + bytes(64) + content[at + 64 :]):
        code.write_bytes(damaged)
        healed = run(folder)
        assert (healed.stdout, "checksum" in healed.stderr) == ("111 compiled\n", True)
    assert run(folder).stdout == "111 loaded\n"
    assert [path.name for path in code.parent.glob("old-*")] == ["old-1.kernel"]


def test_kernels_work_where_nothing_can_be_written(folder):
    assert run(folder, cache="bounds.py/cache").stdout == "111 compiled\n"
