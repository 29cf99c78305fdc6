"""Peers and the plotting library are installed from PyPI into a cache, never into the project's environment."""

import os
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "basketd-bench"


def installed(*requirements: str) -> Path:
    """The folder that holds them. The first requirement names it."""
    folder = CACHE / f"{requirements[0]}-{sys.implementation.cache_tag}"
    if not folder.exists():
        print(f"Installing {requirements[0]} into {folder}", file=sys.stderr)
        partial = folder.with_name(folder.name + ".partial")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--disable-pip-version-check"]
        subprocess.run([*pip, "--target", str(partial), *requirements], check=True, stdout=sys.stderr)
        partial.rename(folder)
    return folder


def run_script(name: str, folder: Path, *arguments: object, given: str = "") -> str:
    """Run one of scripts/ in a process of its own, with the packages in `folder`. Gives what it prints."""
    words = [sys.executable, str(Path(__file__).with_name("scripts") / name), *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(
        words, input=given, stdout=subprocess.PIPE, text=True, check=True, env=environment, timeout=600
    ).stdout
