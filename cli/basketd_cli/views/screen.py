"""The terminal view, as lines that fit the window. Names are added as plain text, never as Rich's markup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from textwrap import wrap

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from basketd.api.client import Document
from basketd.output.inert import inert
from basketd.output.text import counted
from basketd_cli.views import phrases
from basketd_cli.views.following import Follower
from basketd_cli.views.look import Look
from basketd_cli.views.throughput import Throughput

BLOCKS = "▁▂▃▄▅▆▇█"
TONES = {"good": "green", "wait": "yellow", "bad": "red"}
MOVES = {"▲": "green", "▼": "red", "n": "cyan", "=": "dim"}
LEAST_NAME = 9  # cells that each name of a set keeps, before the last names go


@dataclass(frozen=True)
class Screen:
    follower: Follower
    throughput: Throughput
    look: Look
    is_live: bool

    def frame(self, width: int, height: int) -> Text:
        """Health and rejections come whole. The two lists share the rest, the best combinations first."""
        (status, trouble), shown = self.follower.pulse, self.follower.panels.copy()
        lines, below = [self._title(status, trouble, width), *_alerts(status, trouble, width)], list[Text]()
        if status:
            lines += self._health(status)
            below = list(_rejections(status, shown.get("rejections", {})))
            room = height - len(lines) - len(below) - self.is_live
            changed = list(self._change(shown.get("change", {}), width))
            best = list(self._top(shown.get("top"), status, width))[: max(room - min(len(changed), 5), room // 2, 0)]
            lines += [*best, *changed[: max(0, room - len(best))]]
        lines = [*lines, *below][: height - self.is_live]
        if self.is_live:
            lines += [Text()] * (height - 1 - len(lines)) + [Text("q leaves · basketd dashboard shows more", "dim")]
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return Text("\n", no_wrap=True).join(lines)

    def _title(self, status: Document | None, trouble: str | None, width: int) -> Text:
        tone, words = phrases.verdict(status, trouble)
        title = Text(f"basketd · {inert(self.look.title)}", "bold")
        title.truncate(max(1, width - len(words) - 3), overflow="ellipsis", pad=True)
        return Text.assemble(title, " ", (f" {words} ", f"bold reverse {TONES[tone]}"))

    def _health(self, status: Document) -> Iterator[Text]:
        window, last, rate = status["window"], status["last_delivery"], self.throughput.per_minute()
        delivered = f"last delivery {phrases.age(last)}" if last else "no delivery yet"
        yield _row("Counted", f"{counted(status['baskets'], 'basket')} to batch {status['seq']:,}, {delivered}")
        if window["baskets"]:
            total = self._worth(window["utility"], status)
            sold = f"{counted(window['baskets'], 'basket')}, {phrases.MEASURES[status['basis']].lower()} {total}"
            yield _row("Recent", f"{phrases.days(window)}{' (partial)' * window['partial']}: {sold}")
        yield _row("Backlog", phrases.backlog(status))
        if self.is_live:
            speed = "measuring" if rate is None else f"{rate:,.0f} baskets a minute "
            yield _row("Speed", speed).append(sparkline(self.throughput.rates(), 30), "cyan")

    def _top(self, answer: Document | None, status: Document, width: int) -> Iterator[Text]:
        if not answer or not answer.get("itemsets"):
            yield _heading("Best combinations", width)
            why = "Asking…" if not answer else answer.get("error") or " ".join(answer["notes"])
            yield from (Text(line, "dim") for line in wrap(inert(why), width))
            return
        rows, before = answer["itemsets"], answer["before"]
        since = f", moves since {phrases.day(before['to'], year=False)}" if before else ""
        lag = f", as of batch {answer['seq']:,}" if answer["seq"] != status["seq"] else ""
        yield _heading(f"Best combinations by {phrases.MEASURES[answer['basis']].lower()}{since}{lag}", width)
        totals = [self._worth(row["utility"], answer) for row in rows]
        cells = min(0 if width < 60 else 10 if width < 110 else 28, len(rows[0]["earnings"]))
        for rank, (row, total) in enumerate(zip(rows, totals, strict=True), 1):
            move = phrases.move(row["move"]) if before else "="
            line = Text.assemble((f"{rank:>2} ", "dim"), (f"{move:<4}" if before else "", MOVES[move[0]]))
            line.append(f"{total:>{max(map(len, totals))}} ")
            line.append(sparkline(row["earnings"], cells).rjust(cells) + " " * bool(cells), "cyan")
            yield line.append(fitted(row["names"], width - line.cell_len))

    def _change(self, answer: Document, width: int) -> Iterator[Text]:
        if not (change := answer.get("change")) or change["lost"]:
            yield _heading("What just changed", width)
            yield Text("It was lost when the daemon was killed." if change else "Nothing yet.", "dim")
            return
        came, went = change["chui"]["entered"], change["chui"]["left"]
        moved = f"{counted(came['count'], 'set')} joined the best, {went['count']:,} left"
        yield _heading(f"What just changed: at batch {change['seq']:,}, {moved}", width)
        for place in range(5):
            for listed, sign, colour in ((came, "+", "green"), (went, "−", "red")):
                for row in listed["itemsets"][place : place + 1]:
                    line = Text.assemble((f" {sign} ", colour), f"{self._worth(row['utility'], change):>9} ")
                    yield line.append(fitted(row["names"], width - line.cell_len))

    def _worth(self, value: Decimal, answer: Document) -> str:
        return inert(phrases.worth(value, answer["basis"], self.look.currency, rounded=True))


def sparkline(values: Sequence[Decimal | float], cells: int) -> str:
    """Where there are more values than cells, a cell shows the mean of several."""
    if not (cells := min(cells, len(values))):
        return ""
    edges = [len(values) * cell // cells for cell in range(cells + 1)]
    means = [sum(map(float, values[start:end])) / (end - start) for start, end in pairwise(edges)]
    lowest, highest = min(0, *means), max(means)
    return "".join(BLOCKS[round((len(BLOCKS) - 1) * (each - lowest) / ((highest - lowest) or 1))] for each in means)


def fitted(names: Sequence[str], width: int) -> str:
    """The longest names give way first, so that each product of a set can still be told."""
    kept = max(1, (width + 3) // (LEAST_NAME + 3))
    more = [] if len(names) <= kept else [f"{len(names) - max(1, kept - 1):,} more"]
    texts = [inert(name) for name in names[: max(1, kept - len(more))]]
    room = width - 3 * (len(texts) + len(more) - 1) - sum(map(cell_len, more))
    for done, place in enumerate(sorted(range(len(texts)), key=lambda place: cell_len(texts[place]))):
        texts[place] = _shortened(texts[place], max(1, room // (len(texts) - done)))
        room -= cell_len(texts[place])
    return " + ".join([*texts, *more])


def _shortened(name: str, cells: int) -> str:
    """The middle goes, as the products of one range differ at the end: ALARM CLOCK RED, ALARM CLOCK GREEN."""
    if cell_len(name) <= cells:
        return name
    end = set_cell_size(name[::-1], (cells - 1) // 2)[::-1]
    return f"{set_cell_size(name, cells // 2).rstrip()}…{end.lstrip()}"


def _row(label: str, text: str) -> Text:
    return Text.assemble((f"{label:9}", "dim"), text)


def _heading(text: str, width: int) -> Text:
    return Text.assemble(("── ", "dim"), (text, "bold"), ((" " + "─" * width)[: max(0, width - len(text) - 3)], "dim"))


def _alerts(status: Document | None, trouble: str | None, width: int) -> Iterator[Text]:
    problems = [text for kind, text in status["problems"].items() if kind != "rejections"] if status else []
    for text in [f"Waiting for the daemon; this is what it said last. {trouble}"] if trouble else problems:
        yield from (Text(line, "bold yellow") for line in wrap(inert(text), width, max_lines=2, placeholder="…"))


def _rejections(status: Document, answer: Document) -> Iterator[Text]:
    if not status["rejections"]:
        yield _row("Rejected", "nothing")
        return
    rejected = counted(status["rejections"], "delivery", "deliveries")
    yield Text(f"Rejected: {rejected}. `basketd batches --rejected` says why in full.", "bold red")
    yield from (Text(f" {inert(each['reason'])}") for each in answer.get("deliveries", ()))
