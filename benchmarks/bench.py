"""What every part is given: the data sets, a place to work, and how large to run."""

import lzma
import tarfile
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

Size = TypeVar("Size")


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    quick: bool
    plots: Path | None

    def size(self, full: Size, quick: Size) -> Size:
        return quick if self.quick else full

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def lines(self, name: str) -> list[bytes]:
        """The baskets of a FIMI or SPMF file, a line each."""
        return _lines(self._find(name))

    def shop_days(self) -> list[tuple[str, bytes]]:
        """Online Retail's daily files."""
        with tarfile.open(self._find("online_retail.tar")) as archive:
            files = ((Path(each.name).name, archive.extractfile(each)) for each in archive if each.isfile())
            return sorted((name, file.read()) for name, file in files if file)

    def _find(self, name: str) -> Path:
        for path in (self.data / name, self.data / f"{name}.xz"):
            if path.is_file():
                return path
        raise FileNotFoundError(f"{self.data} has neither {name} nor {name}.xz.")


@cache
def _lines(path: Path) -> list[bytes]:
    content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return [line + b"\n" for line in map(bytes.strip, content.splitlines()) if line and line[0] not in b"#%@"]


def bodies_of(lines: list[bytes], size: int) -> list[bytes]:
    return [b"".join(lines[at : at + size]) for at in range(0, len(lines), size)]
