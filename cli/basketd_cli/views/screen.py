"""The terminal view, as lines that fit the window. Names are added as plain text, never as Rich's markup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from textwrap import wrap

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from basketd.api.client import Document
from basketd.output.status import Status
from basketd.output.text import counted
from basketd_cli.views import phrases
from basketd_cli.views.attention import Notice, Tone, concerning, gather_notices, health, without_instructions
from basketd_cli.views.charts import sales_chart
from basketd_cli.views.choice import Choice, Days
from basketd_cli.views.following import Follower
from basketd_cli.views.look import Look
from basketd_cli.views.overview import Overview, gather_overview
from basketd_cli.views.throughput import Throughput

BLOCKS = "▁▂▃▄▅▆▇█"
COLOURS = {Tone.GOOD: "green", Tone.WAIT: "yellow", Tone.BAD: "red"}
LEAST_NAME = 9  # cells that each name of a set keeps, before the last names go
MOST_NOTICES = 3
NOTICE_LINES = 3  # an alert ends with its money
FEWEST_CHANGES = 4  # rows that rising and falling keep, before bundles get more


@dataclass(frozen=True)
class Screen:
    """The dashboard's first screen, in the same order."""

    follower: Follower
    throughput: Throughput
    look: Look
    choice: Choice
    is_live: bool

    def frame(self, width: int, height: int) -> Text:
        """What needs attention comes whole. The lists share the rest, the bundles first."""
        status, trouble = self.follower.heard
        followed = self.follower.follow(gather_overview, self.choice)
        notices = concerning(self.follower.follow(gather_notices).value or [], followed.value)
        lines = [self._title(status, trouble, width), *_attention(notices, trouble, self.look.currency, width)]
        footer = [self._footer(status)] if self.is_live else []
        room = height - len(footer)
        if followed.value and followed.value.totals["window"]["baskets"]:
            lines += self._overview(followed.value, followed.is_lagging, width, room - len(lines))
        elif not followed.value:
            lines += _paragraph(followed.error or "Working it out…", width)
        lines = lines[:room]
        if self.is_live:
            lines += [Text()] * (room - len(lines)) + footer
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return Text("\n", no_wrap=True).join(lines)

    def _title(self, status: Status | None, trouble: str | None, width: int) -> Text:
        tone, words = health(status, trouble)
        title = Text(f"basketd · {phrases.readable(self.look.title)}", "bold")
        title.truncate(max(1, width - len(words) - 3), overflow="ellipsis", pad=True)
        return Text.assemble(title, " ", (f" {words} ", f"bold reverse {COLOURS[tone]}"))

    def _footer(self, status: Status | None) -> Text:
        words = ["q leaves"]
        if status and status["last_delivery"]:
            words.append(f"sales last arrived {phrases.age(status['last_delivery'])}")
        if (rate := self.throughput.per_minute()) is not None:
            words.append(f"{rate:,.0f} baskets a minute")
        if status and status["backlog"]["baskets"]:
            words.append(f"{status['backlog']['baskets']:,} waiting")
        return Text(" · ".join(words), "dim")

    def _overview(self, overview: Overview, is_lagging: bool, width: int, room: int) -> list[Text]:
        totals = [self._totals(overview, is_lagging)]
        bundles = list(self._bundles(overview, width))
        changes = list(_changes(overview, width))
        sales = list(self._sales(overview, width))
        room -= len(totals) + len(sales)
        bundles = bundles[: max(room - min(len(changes), 1 + max(FEWEST_CHANGES, room // 3)), room // 2, 0)]
        return [*totals, *bundles, *changes[: max(0, room - len(bundles))], *sales]

    def _totals(self, overview: Overview, is_lagging: bool) -> Text:
        window = overview.totals["window"]
        measure = phrases.MEASURES[overview.totals["basis"]].lower()
        period = ", ".join([phrases.days(overview.days), *phrases.conditions(self.choice.within)])
        total = phrases.amount(window["utility"], overview.totals["basis"], self.look.currency)
        words = f"{period}: {counted(window['baskets'], 'basket')}, {measure} {total}"
        if (growth := overview.growth()) is not None:
            words += f" ({phrases.growth(growth)})"
        return Text.assemble(phrases.readable(words), (" · newer sales to come" * is_lagging, "yellow"))

    def _bundles(self, overview: Overview, width: int) -> Iterator[Text]:
        answer = overview.bundles
        span = f", from {phrases.days(Days.of(answer['span']))}" if answer.get("lengthened") and overview.days else ""
        yield _heading(f"What sells together{span}", width)
        if not (rows := answer.get("itemsets")):
            yield from _paragraph(_why_empty(answer, "Nothing is bought together more than chance explains."), width)
            return
        table = [["Worth", "Baskets", "× chance"]]
        for row in rows:
            worth = phrases.readable(phrases.worth(row["worth"], answer["basis"], self.look.currency))
            table.append([worth, f"{row['support']:,}", phrases.about(row["times_chance"])])
        columns = range(3 if width >= 70 else 1)
        sizes = [max(len(cells[column]) for cells in table) for column in columns]
        heads, *figures = ("".join(f"{cells[at]:>{sizes[at]}}  " for at in columns) for cells in table)
        yield Text(heads, "dim")
        for row, text in zip(rows, figures, strict=True):
            yield Text(text + fitted(row["names"], width - cell_len(text)))

    def _sales(self, overview: Overview, width: int) -> Iterator[Text]:
        if overview.days and (chart := sales_chart(overview)):
            bars = chart.bars[-width:]
            yield _heading(f"{phrases.MEASURES[overview.totals['basis']]} by day, since {bars[0].label}", width)
            line = Text(sparkline([bar.value for bar in bars]), "cyan")
            line.stylize("dim", 0, sum(bar.is_pale for bar in bars))
            yield line


def _changes(overview: Overview, width: int) -> Iterator[Text]:
    """A rise and a fall in turn, so that a short screen has some of each."""
    answer = overview.trends
    is_compared = "error" not in answer and answer["before"]["baskets"]
    against = f", against {phrases.days(Days.of(answer['before']))}" if is_compared and overview.days else ""
    yield _heading(f"Rising and falling{against}", width)
    if not answer.get("trends"):
        nothing = "Nothing has clearly changed." if is_compared else "There are no earlier sales to compare with yet."
        yield from _paragraph(_why_empty(answer, nothing), width)
    for pair in zip_longest(overview.changes(rising=True), overview.changes(rising=False)):
        for row in filter(None, pair):
            arrow, colour = ("▲", "green") if row["extra"] > 0 else ("▼", "red")
            line = Text.assemble((f"{arrow} {phrases.shift(row):>7}  ", colour))
            baskets = f"  {row['window_support']:,} baskets, usually {phrases.usual(row['expected'])}" * (width >= 70)
            yield line.append(fitted(row["names"], width - line.cell_len - len(baskets))).append(baskets, "dim")


def _attention(notices: list[Notice], trouble: str | None, currency: str, width: int) -> Iterator[Text]:
    """Nothing can be folded away here, so flags and commands are left to `basketd status`."""
    if trouble:
        notices = [Notice(Tone.BAD, "basketd is not answering. These are its last figures.", technical=trouble)]
    for notice in notices[:MOST_NOTICES]:
        text = notice.text_in(currency) or without_instructions(notice.technical)
        for line in wrap(phrases.readable(f"{notice.headline} {text}"), width, max_lines=NOTICE_LINES, placeholder="…"):
            yield Text(line, f"bold {COLOURS[notice.tone]}")
    if len(notices) > MOST_NOTICES:
        yield Text(f"And {len(notices) - MOST_NOTICES} more, which the dashboard lists.", "bold red")


def _why_empty(answer: Document, nothing: str) -> str:
    return f"This cannot be shown. {without_instructions(answer['error'])}" if "error" in answer else nothing


def _paragraph(text: str, width: int) -> list[Text]:
    return [Text(line, "dim") for line in wrap(phrases.readable(text), width)]


def sparkline(values: Sequence[phrases.Figure]) -> str:
    """A cell for each value."""
    highest = max(map(float, values))
    shares = (max(float(value), 0) / highest if highest > 0 else 0 for value in values)
    return "".join(BLOCKS[round((len(BLOCKS) - 1) * share)] for share in shares)


def fitted(names: Sequence[str], width: int) -> str:
    """The longest names give way first, so that each product of a set can still be told."""
    kept = max(1, (width + 3) // (LEAST_NAME + 3))
    more = [] if len(names) <= kept else [f"{len(names) - max(1, kept - 1):,} more"]
    texts = [phrases.readable(name) for name in names[: max(1, kept - len(more))]]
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


def _heading(text: str, width: int) -> Text:
    return Text.assemble(("── ", "dim"), (text, "bold"), ((" " + "─" * width)[: max(0, width - len(text) - 3)], "dim"))
