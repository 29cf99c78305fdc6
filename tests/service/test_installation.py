"""The manual's steps for installing and upgrading, run under a scratch root with no network."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
UNITS = ROOT / "systemd"


def install(root):
    """Run the manual's step 2, which serves an upgrade too, but for its calls to the running system."""
    manual = (ROOT / "docs" / "operations.md").read_text()
    step = re.search(r"(?s)\*\*2\. .*?```sh\n(.*?)```", manual)[1]
    commands = [line for line in step.splitlines() if not line.startswith(("systemctl", "systemd-"))]
    script = re.sub(r"(?m)(^| )/", rf"\1{root}/", "\n".join(commands))
    offline = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "", "PIP_CONFIG_FILE": os.devnull}
    subprocess.run(["bash", "-euc", script], cwd=root, env=offline, check=True)


def write_wheel(folder, name, code, requires=(), shared=()):
    """A wheel of one module, always in version 1. The `shared` files go where basketd's units do."""
    about = f"{name}-1.dist-info"
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        "Version: 1",
        *(f"Requires-Dist: {each}" for each in requires),
    ]
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        wheel.writestr(f"{about}/METADATA", "\n".join(metadata))
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr(f"{about}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main")
        wheel.writestr(f"{about}/RECORD", "")
        for path in shared:
            wheel.write(path, f"{name}-1.data/data/share/basketd/systemd/{path.name}")


def test_an_upgrade_brings_new_code_dependencies_and_units_under_the_same_version(tmp_path):
    wheels = tmp_path / "wheels"
    for folder in ("usr/local/bin", "etc/systemd/system"):
        (tmp_path / folder).mkdir(parents=True)
    first_units = [*UNITS.glob("basketd.*"), *UNITS.glob("basketd-backup.*")]
    write_wheel(wheels, "basketd", "def main(): print('old')", shared=first_units)
    install(tmp_path)

    shutil.rmtree(wheels)
    write_wheel(wheels, "newly_needed", "WORD = 'new'")
    code = "from newly_needed import WORD\ndef main(): print(WORD)"
    write_wheel(wheels, "basketd", code, requires=["newly_needed"], shared=UNITS.iterdir())
    install(tmp_path)

    assert subprocess.check_output([tmp_path / "usr/local/bin/basketd"], text=True) == "new\n"
    installed = {path.name for path in (tmp_path / "etc/systemd/system").iterdir()}
    assert installed == {path.name for path in UNITS.iterdir() if path.suffix in (".service", ".timer")}
