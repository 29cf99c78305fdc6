"""Who may use TCP, and for what. The file holds secrets, so an error names a line and never quotes it."""

import hashlib
import hmac
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from basketd.errors import BadSetting
from basketd.limits import NAME_CHARACTERS

SHORTEST_TOKEN = 16


class Right(StrEnum):
    DELIVER = "deliver"
    READ = "read"


@dataclass(frozen=True)
class Bearer:
    """Whoever sends a token. A named one has one right, and the name of one that delivers is its till's."""

    name: str | None = None
    only: Right | None = None

    def may(self, right: Right) -> bool:
        return self.only in (None, right)


class Tokens:
    """The --token-file. Each line is `NAME deliver TOKEN`, `NAME read TOKEN`, or a token alone, which may do both."""

    def __init__(self, path: Path) -> None:
        self._bearers: dict[bytes, Bearer] = {}  # by the token's hash
        try:
            text = path.read_text("utf-8-sig")
        except OSError as error:
            raise BadSetting(f"--token-file {path} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise BadSetting(f"--token-file {path} is not text in UTF-8. Save it as that.") from None
        for number, line in enumerate(map(str.strip, text.split("\n")), 1):
            if line and not line.startswith("#"):
                self._add(line, f"--token-file {path} line {number}")
        if not text.strip():
            raise BadSetting(f"--token-file {path} is empty. Make a token with: openssl rand -hex 32")

    def bearer_of(self, token: bytes) -> Bearer | None:
        """Hashes are compared, and all of them, so the time taken tells nothing of any token or its length."""
        given = hashlib.sha256(token).digest()
        matches = [bearer for known, bearer in self._bearers.items() if hmac.compare_digest(given, known)]
        return matches[0] if matches else None

    def _add(self, line: str, place: str) -> None:
        *described, token = line.rsplit(maxsplit=2)
        if not described:
            bearer = Bearer()
        elif len(described) == 2 and described[1] in list(Right) and len(described[0]) <= NAME_CHARACTERS:
            bearer = Bearer(described[0], Right(described[1]))
        else:
            raise BadSetting(f"{place} must hold one word, or three: `NAME deliver TOKEN` or `NAME read TOKEN`.")
        if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
            advice = "Make one with: openssl rand -hex 32"
            raise BadSetting(f"{place}: a token must have {SHORTEST_TOKEN} ASCII characters or more. {advice}")
        if self._bearers.setdefault(hashlib.sha256(token.encode()).digest(), bearer) != bearer:
            raise BadSetting(f"{place} has the token of an earlier line. Give each name a token of its own.")
