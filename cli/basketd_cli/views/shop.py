"""Where the views get their answers: a daemon, or a miner in this process."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING

from basketd.api.client import Client, Document, NoDaemon, Refused
from basketd.errors import BasketdError
from basketd.queries.questions import QUESTIONS

if TYPE_CHECKING:
    from basketd import Miner


class Shop(ABC):
    """Answers the questions of the HTTP API, each named by its path's last word."""

    @abstractmethod
    def get(self, query: str, /, **options: object) -> Document: ...

    @abstractmethod
    def get_lines(self, query: str, /, **options: object) -> bytes:
        """The answer as JSON Lines: its head, then its rows. A page's script takes these as they are."""

    def ask(self, query: str, /, **options: object) -> Document:
        """The answer, or its `error`: a question that is refused empties one part of a page, and not the page."""
        try:
            return self.get(query, **options)
        except BasketdError as error:
            if is_outage(error):
                raise
            return {"error": str(error)}


def is_outage(error: BasketdError) -> bool:
    """Whether the same question may well be answered a moment later."""
    is_busy = isinstance(error, Refused) and error.status == HTTPStatus.SERVICE_UNAVAILABLE
    return is_busy or isinstance(error, NoDaemon)


@dataclass(frozen=True)
class DaemonShop(Shop):
    client: Client

    def get(self, query: str, /, **options: object) -> Document:
        return self.client.get(f"/v1/{query}", **options)

    def get_lines(self, query: str, /, **options: object) -> bytes:
        with self.client.open("GET", f"/v1/{query}", options | {"format": "jsonl"}) as response:
            return response.read()


@dataclass(frozen=True)
class MinerShop(Shop):
    miner: Miner

    def get(self, query: str, /, **options: object) -> Document:
        if query not in QUESTIONS:
            raise BasketdError(f"Only a daemon has {query}.")
        return self.miner.ask(QUESTIONS[query].parse(options), lambda answer: answer.document())

    def get_lines(self, query: str, /, **options: object) -> bytes:
        return self.miner.ask(QUESTIONS[query].parse(options), lambda answer: b"".join(answer.chunks("jsonl")))
