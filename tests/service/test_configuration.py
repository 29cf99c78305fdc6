import re
import tomllib
from fractions import Fraction
from pathlib import Path

import pytest

from basketd.errors import BadSetting
from basketd.limits import MIB
from basketd.settings.amounts import Duration, Size
from basketd.settings.file import FIELDS, settings_in
from basketd.settings.mining import DAEMON_WINDOW
from basketd_daemon.configuration import Configuration
from basketd_daemon.memory import default_search_memory, memory_limit, room_under

ROOT = Path(__file__).parents[2]


def load(folder, text, **flags):
    (folder / "basketd.toml").write_text(text)
    return Configuration.load(folder / "basketd.toml", {"state": str(folder / "state")} | flags)


def test_a_flag_beats_the_file_which_beats_the_default(tmp_path):
    loaded = load(
        tmp_path, 'min-support = 0.28\ntop_k = 5\nwatch = "inbox"\nexclude = ["a", 7]\nleave-files = true', top_k="9"
    )
    assert loaded.mining.min_support.value == Fraction(28, 100)
    assert (loaded.mining.top_k, loaded.mining.exclude, loaded.mining.window) == (9, ("a", "7"), DAEMON_WINDOW)
    assert (loaded.service.watch, loaded.service.leave_files) == (tmp_path / "inbox", True)


def test_budgets_reach_the_engine(tmp_path):
    options = load(
        tmp_path, 'search-memory = "1GiB"\nsearch-time = "2m"\nthreads = 1\nkeep-baskets = 0'
    ).engine_options()
    assert (options.search_memory, options.search_time, options.threads) == (1024 * MIB, 120, 1)
    assert options.keep_baskets == 0


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("min-suport = 5", "basketd.toml: there is no setting 'min-suport'. Did you mean min-support?"),
        ("[mining]\ntheta = 1", "no sections"),
        ("theta = 1\nmin-support = 1%", "line 2"),
        ("theta = -1", "basketd.toml: theta = -1 cannot be used"),
        ("theta = [1]", "give one text or number"),
        ("top-k = 1\ntop_k = 2", "set twice"),
        ("search-memory = 512", "like 512MiB"),
        ("listen = 8443", "--listen needs --token-file"),
        ('listen = 8443\ntoken-file = "missing"', "cannot be read"),
        ('listen = 8443\ntoken-file = "basketd.toml"', "must hold one word"),
        ('watch = "state"', "a directory of its own"),
        ('watch = "."\nprices = "basketd.toml"', "would count as sales"),
        ('watch = "."', "basketd.toml is in the watched directory, where it would count as sales"),
        ('gauge = ["a,,b"]', "list the items"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, complaint):
    with pytest.raises(BadSetting, match=re.escape(complaint)):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("kind", "text", "value"), [(Duration, "90m", 5400), (Duration, "45s", 45), (Size, "3GiB", 3 << 30)]
)
def test_amounts_are_written_as_they_are_read(kind, text, value):
    assert (kind.parse(text), str(kind.parse(text))) == (value, text)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/system.slice/a.service",
            {"system.slice/a.service/memory.max": "max", "system.slice/memory.max": 1 << 28},
        ),
        ("0::/", {"memory.max": 1 << 29, "memory.high": 1 << 28}),
        ("4:memory:/box\n0::/", {"memory/box/memory.limit_in_bytes": 1 << 28}),
    ],
)
def test_the_lowest_limit_of_the_cgroup_and_those_above_it_counts(tmp_path, membership, files):
    for name, content in {"../../../proc/self/cgroup": membership, **files}.items():
        (path := (tmp_path / "sys/fs/cgroup" / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
    assert memory_limit(tmp_path) == 1 << 28


def test_the_room_for_a_delivery_is_what_the_process_does_not_hold():
    limit, held = 1 << 40, b"\1" * (200 * MIB)
    assert limit // 2 < room_under(limit) <= limit - len(held)
    assert room_under(len(held)) == 64 * MIB


def test_the_default_budget_leaves_room():
    assert [default_search_memory(limit * MIB) // MIB for limit in (256, 1024, 10**6)] == [32, 192, 4096]


def test_every_line_of_the_sample_is_a_valid_setting(tmp_path):
    text = re.sub(r"^#(?=[a-z-]+ = )", "", (ROOT / "systemd/basketd.toml").read_text(), flags=re.MULTILINE)
    (tmp_path / "all.toml").write_text(text)
    assert len(settings_in(tmp_path / "all.toml")) == len(tomllib.loads(text)) > 20


def test_the_manual_lists_every_setting():
    listed = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/configuration.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(name.replace("_", "-") for name in FIELDS)
