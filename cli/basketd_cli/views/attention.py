"""What needs somebody's attention, for the top of every view. A new kind of trouble only needs its `Notice` here."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from basketd.api.client import Document
from basketd.output.alerts import SalesAlert, money_at_stake
from basketd.output.behind import sentence_on
from basketd.output.documents import ShopBehind
from basketd.output.status import Problem, Status
from basketd.output.text import counted
from basketd_cli.views.overview import Overview
from basketd_cli.views.phrases import currency_sign
from basketd_cli.views.shop import Shop

CATCHING_UP = 2  # batches; one is simply being mined
MOST_REJECTIONS = 50  # that are named
LEDGER_PAGE = 200

HEADLINES = {
    Problem.HUNG: "Counting has stopped.",
    Problem.STORAGE: "New sales cannot be saved.",
    Problem.CHECKPOINT: "The results cannot be saved.",
    Problem.STALE: "These figures may not show the latest sales.",
    Problem.TIMES: "Some sales have dates that look wrong.",
    Problem.SILENCE: "No sales have arrived for longer than expected.",
    Problem.SYNC: "This shop's sales are not reaching head office.",
    Problem.SHOPS: "Some shops' latest sales are missing from these figures.",
    Problem.DIRECTORY: "There is trouble with the folder for the tills' files.",
    Problem.CONFIGURATION: "A change of settings was refused.",
    Problem.PRODUCTS: "The latest product file was refused.",
}


class Tone(StrEnum):
    GOOD = "good"
    WAIT = "wait"
    BAD = "bad"


@dataclass(frozen=True)
class Notice:
    """`headline` and `text` are for a manager. `technical` is for whoever runs basketd, and may name flags."""

    tone: Tone
    headline: str
    text: str = ""
    technical: str = ""
    alert: Document | None = None  # if it is one about sales. The pages link to its products

    def text_in(self, currency: str) -> str:
        if not self.alert or self.alert["money"] is None:
            return self.text
        kind = self.alert["kind"]
        amount = float(self.alert["money"])
        before = self.text.removesuffix(money_at_stake(kind, amount))
        return before + money_at_stake(kind, amount, currency_sign(currency, "money"))


class Health(NamedTuple):
    tone: Tone
    words: str


def health(status: Status | None, trouble: str | None) -> Health:
    """`trouble` is why the daemon does not answer."""
    if trouble:
        return Health(Tone.BAD, "Not answering")
    if not status:
        return Health(Tone.WAIT, "Connecting")
    if status["paused"]:
        return Health(Tone.WAIT, "Paused")
    if status["stale"] or status["problems"]:
        return Health(Tone.BAD, "Needs attention")
    if status["backlog"]["batches"] >= CATCHING_UP:
        return Health(Tone.WAIT, "Catching up")
    return Health(Tone.GOOD, "Up to date") if status["baskets"] else Health(Tone.WAIT, "Waiting for sales")


def gather_notices(shop: Shop) -> list[Notice]:
    """A daemon's, the gravest first."""
    status = shop.get("status")
    found = []
    for kind, sentence in status["problems"].items():
        if kind == Problem.REJECTIONS:
            found += _rejections(shop, status["rejections"])
        elif kind == Problem.SHOPS and status.get("behind"):
            found += [replace(notice, technical=sentence) for notice in notices_of_shops(status["behind"])]
        else:
            headline = HEADLINES.get(kind, "Something needs attention.")
            found.append(Notice(Tone.WAIT if kind == Problem.STALE else Tone.BAD, headline, technical=sentence))
    if not status["accepted_seq"]:
        inbox = f"Put a till's export in {status['watch']['path']}, or run" if status["watch"] else "Run"
        found.append(Notice(Tone.WAIT, "No sales have arrived yet.", technical=f"{inbox} `basketd push FILE`."))
    return found + _sales_alerts(shop)


def notices_of_shops(behind: list[ShopBehind]) -> list[Notice]:
    return [Notice(Tone.BAD, HEADLINES[Problem.SHOPS], sentence_on(behind))] if behind else []


def concerning(notices: list[Notice], overview: Overview | None) -> list[Notice]:
    """Without the alerts about other stores and tills, and those that began after a chosen last day."""
    if overview is None:
        return notices
    choice = overview.choice
    stores = (choice.store,) if choice.store else choice.within.store
    last_day = str(overview.days.last) if overview.days and ".." in choice.period else choice.within.to

    def is_elsewhere(alert: Document) -> bool:
        places = ((alert["store"], stores), (alert["till"], choice.within.till))
        is_later = last_day and (alert["since"] or "")[:10] > last_day
        return bool(is_later) or any(place and wanted and place not in wanted for place, wanted in places)

    return [notice for notice in notices if not (notice.alert and is_elsewhere(notice.alert))]


def without_instructions(text: str) -> str:
    """The sentences of a message that name no flag and no command."""
    sentences = re.split(r"(?<=[.?]) (?=[A-Z`-])", text)
    return " ".join(each for each in sentences if not re.search(r"(?<![\w-])--[a-z]|`", each))


def _rejections(shop: Shop, count: int) -> list[Notice]:
    """The ledger lists those that were dismissed too, so the open ones may lie far back."""
    rejected: list[Document] = []
    before = None
    while len(rejected) < min(count, MOST_REJECTIONS):
        page = shop.get("batches", rejected=True, limit=LEDGER_PAGE, before=before)
        rejected += [each for each in page["deliveries"] if each["state"] == "rejected"]
        if not (before := page["next"]):
            break
    found = [
        Notice(Tone.BAD, f"{each['name']} was not counted.", without_instructions(each["reason"]), each["reason"])
        for each in rejected[:MOST_REJECTIONS]
    ]
    if count > len(found):
        headline = f"{counted(count - len(found), 'other file was', 'other files were')} not counted."
        found.append(Notice(Tone.BAD, headline, technical="`basketd batches --rejected` lists them."))
    return found


def _sales_alerts(shop: Shop) -> list[Notice]:
    """Those that are open and not muted: losses before surges, and the most money first."""
    alerts = [each for each in shop.get("alerts", open=True, all=True)["alerts"] if each["kind"] in list(SalesAlert)]
    alerts.sort(key=lambda alert: (alert["kind"] == SalesAlert.SURGE, -(alert["money"] or 0)))
    return [
        Notice(
            tone=Tone.WAIT if alert["kind"] == SalesAlert.SURGE else Tone.BAD,
            headline=f"{alert['title']}.",
            text=alert["text"],
            alert=alert,
        )
        for alert in alerts
    ]
