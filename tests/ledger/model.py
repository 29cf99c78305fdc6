"""The counting rule of docs/counting.md, in the plainest way: everything is worked out anew from what stands."""

import itertools
from dataclasses import dataclass, field, replace
from fractions import Fraction

UNITS = 10_000
HEADER = "Till,Receipt,Timestamp,Customer ID,Original Receipt,Status,SKU,Qty,Line Total\n"


@dataclass(frozen=True)
class Row:
    """One line of an export."""

    till: str
    number: int
    day: int
    minute: int
    customer: str
    named: str
    item: str
    quantity: int
    money: int
    cancelled: bool = False

    def __str__(self):
        time = f"2024-03-{self.day:02} {9 + self.minute // 60:02}:{self.minute % 60:02}"
        status = "Cancelled" if self.cancelled else "Completed"
        cells = self.till, self.number, time, self.customer, self.named, status, self.item, self.quantity, self.money
        return ",".join(map(str, cells)) + "\n"

    @property
    def receipt(self):
        return self.till, self.number, self.day


def export(rows):
    return (HEADER + "".join(map(str, rows))).encode()


@dataclass
class Statement:
    head: Row
    lines: dict  # item: (quantity, money)
    role: str = ""  # settled on arrival: "part" or "copy"


def added(first, second):
    nothing = (0, 0)
    sums = {item: zip(first.get(item, nothing), second.get(item, nothing), strict=True) for item in first | second}
    return {item: tuple(map(sum, pairs)) for item, pairs in sums.items()}


def holds_all(lines, earlier):
    return bool(earlier) and all(item in lines and lines[item][0] >= line[0] for item, line in earlier.items())


def is_end_of(earlier, lines):
    """Whether `lines` may be what is left of a receipt whose first lines are cut off."""
    if not lines or any(not 0 < quantity <= earlier.get(item, (0, 0))[0] for item, (quantity, _) in lines.items()):
        return False
    if any(line[0] == earlier[item][0] and line != earlier[item] for item, line in lines.items()):
        return False
    short = [item for item in earlier if lines.get(item) != earlier[item]]
    return bool(short) and short == list(earlier)[: len(short)]


def statements_in(rows):
    found = {}
    for row in rows:
        statement = found.setdefault(row.receipt, Statement(row, {}))
        if not row.cancelled:
            statement.lines = added(statement.lines, {row.item: (row.quantity, row.money)})
    return list(found.values())


@dataclass
class Delivery:
    statements: list
    beginnings: tuple = ()  # the earlier versions of its file

    @property
    def grew_from(self):
        return [version.place for version in self.beginnings]


@dataclass
class Version:
    rows: list
    place: int  # in the stream
    delivery: Delivery
    is_retracted: bool = False


@dataclass
class Receipt:
    head: Row
    order: int
    lines: dict = field(default_factory=dict)
    parts: list = field(default_factory=list)
    said_by: dict = field(default_factory=dict)  # its lines after each delivery that changed it
    batch: int | None = None
    came_first: bool = False  # in the delivery that first stated it


class Asked(Exception):
    """The rule cannot tell, so the delivery is refused."""


class Empty(Exception):
    """A replacement holds nothing, and is refused."""


class Count:
    """What follows from some deliveries, in their order. A retracted one is None."""

    def __init__(self, deliveries):
        self.receipts, self.tails, self.tail_places = {}, {}, {}
        for place, delivery in enumerate(deliveries):
            for statement in delivery.statements if delivery else ():
                self._apply(place, delivery, statement)

    def _own_lines(self, delivery, statement):
        """What the earlier bytes of its file said of the receipt, or None."""
        receipt = self.receipts.get(statement.head.receipt)
        own = [lines for place, lines in receipt.said_by.items() if place in delivery.grew_from] if receipt else []
        return own[-1] if own else None

    def _apply(self, place, delivery, statement):
        head, lines = statement.head, statement.lines
        own = self._own_lines(delivery, statement)
        receipt = self.receipts.get(head.receipt)
        is_part = receipt is not None and (lines in receipt.parts or is_end_of(receipt.lines, lines))
        if receipt is None:
            receipt = self.receipts[head.receipt] = Receipt(head, len(self.receipts), lines, [lines])
            receipt.came_first = statement is delivery.statements[0]
        elif own is not None or statement.role == "part":
            receipt.lines = added(receipt.lines if own is None else own, lines)
            receipt.parts.append(lines)
        elif lines == receipt.lines or (statement.role == "copy" and is_part):
            return
        elif statement.role == "copy":
            receipt.lines = added(receipt.lines, lines)
            receipt.parts.append(lines)
        else:
            receipt.lines, receipt.parts = lines, [lines]
        receipt.said_by[place] = receipt.lines
        if receipt.batch is None and any(quantity > 0 for quantity, _ in receipt.lines.values()):
            receipt.batch = place
        if statement is [each for each in delivery.statements if each.head.till == head.till][-1]:
            self.tails[head.till] = head.receipt
            self.tail_places[head.till] = place

    def settle(self, delivery, answer):
        """Give roles to the statements of a delivery that comes next. Raises Asked."""
        statements = delivery.statements
        firsts = {each.head.till: each for each in reversed(statements)}.values()
        lasts = {each.head.till: each for each in statements}.values()
        known = [each for each in statements if each.head.receipt in self.receipts]
        known = [each for each in known if self._own_lines(delivery, each) is None]
        changed = [each for each in known if each.lines != self.receipts[each.head.receipt].lines]
        in_parts = [each for each in changed if len(self.receipts[each.head.receipt].parts) > 1]
        copies = [each for each in in_parts if each.lines in self.receipts[each.head.receipt].parts]
        is_plain_copy = len(copies) + len(known) - len(changed) == len(statements)
        for each in changed:
            receipt = self.receipts[each.head.receipt]
            only_refunds = each.lines and all(quantity < 0 for quantity, _ in each.lines.values())
            may_be_copy = only_refunds or is_plain_copy or (len(known) > len(in_parts) and each in (*firsts, *lasts))
            if each in copies and may_be_copy:
                each.role = "copy"
            elif only_refunds and all(receipt.lines.get(item, (0, 0))[0] > 0 for item in each.lines):
                each.role = "part"
        cut = [each for each in changed if each in firsts and not each.role]
        cut = [each for each in cut if not self.receipts[each.head.receipt].came_first]
        cut = [each for each in cut if is_end_of(self.receipts[each.head.receipt].lines, each.lines)]
        again = [each for each in changed if each not in cut and not each.role]
        again = [each for each in again if holds_all(each.lines, self.receipts[each.head.receipt].lines)]
        if cut and (again or len(known) > len(changed) or any(each.role == "copy" for each in known)):
            if answer is None:
                raise Asked
            for each in cut if answer == "more-lines" else ():
                each.role = "copy"
        self._settle_tails(statements, firsts, known, answer)
        self._settle_open_receipts([each for each in known if each.role != "part"], answer)

    def _settle_open_receipts(self, known, answer):
        pairs = [(each.lines, self.receipts[each.head.receipt].lines) for each in known]
        if len(known) < 2 or any(each.role for each in known):
            return
        if any(not lines or earlier.items() <= lines.items() for lines, earlier in pairs):
            return
        unlike = [lines.keys().isdisjoint(earlier) for lines, earlier in pairs]
        are_recent = all(
            max(self.receipts[each.head.receipt].said_by) == self.tail_places.get(each.head.till) for each in known
        )
        is_plain = all(unlike) and are_recent
        if any(unlike) and not is_plain and answer is None:
            raise Asked
        for each in known if is_plain or (any(unlike) and answer == "more-lines") else ():
            each.role = "part"

    def _settle_tails(self, statements, firsts, known, answer):
        beginning = [each for each in firsts if each in known and self.tails.get(each.head.till) == each.head.receipt]
        beginning = [each for each in beginning if not each.role]
        if any(each not in beginning and each.role != "part" for each in known):
            return
        for each in beginning:
            earlier = self.receipts[each.head.receipt].lines
            if not (earlier and each.lines) or earlier == each.lines:
                continue
            if len(statements) == 1 and earlier.keys() & each.lines.keys():
                if answer is None:
                    raise Asked
                each.role = "part" if answer == "more-lines" else ""
            elif not earlier.items() <= each.lines.items():
                each.role = "part"

    def net(self):
        """Each receipt's lines after refunds, and for each receipt the money that it refunded and that found a sale."""
        receipts = sorted(self.receipts.values(), key=lambda each: (each.head.day, each.head.minute, each.order))
        left = {id(each): {item: line for item, line in each.lines.items() if line[0] > 0} for each in receipts}
        matched = {id(each): 0 for each in receipts}
        refunds = [(each, item) for each in receipts for item, line in each.lines.items() if line < (0, 0)]

        def earlier_sales(refund, item):
            time = refund.head.day, refund.head.minute
            sales = [each for each in receipts if (each.head.day, each.head.minute) <= time]
            return [each for each in reversed(sales) if each.lines.get(item, (0, 0))[0] > 0]

        def take(refund, item, sales):
            wanted, money = -refund.lines[item][0], refund.lines[item][1] * UNITS
            found = paid = 0
            for sale in sales:
                quantity, utility = left[id(sale)][item]
                taken = min(quantity, wanted - found)
                found += taken
                share = (money * found // wanted if wanted else money) - paid
                paid += share
                rest = max(abs(utility * UNITS) - abs(share), 0) * (1 if utility > 0 else -1)
                left[id(sale)][item] = quantity - taken, Fraction(rest, UNITS)
                if found == wanted:
                    break
            matched[id(refund)] += Fraction(paid, UNITS)

        unnamed = []
        for refund, item in refunds:
            earlier = {id(each) for each in earlier_sales(refund, item)}
            named = [each for each in reversed(receipts) if str(each.head.number) == refund.head.named]
            named = [each for each in named if each.head.day <= refund.head.day and each.lines.get(item, (0, 0))[0] > 0]
            named.sort(
                key=lambda each: (id(each) in earlier, each.head.day, each.head.till == refund.head.till), reverse=True
            )
            take(refund, item, named[:1])
            unnamed += [] if named else [(refund, item)]
        for refund, item in unnamed:
            own = [each for each in earlier_sales(refund, item) if each.head.customer == refund.head.customer != ""]
            take(refund, item, [each for each in own if left[id(each)][item][0] > 0])
        return [
            Outcome(
                receipt=each,
                lines={item: line for item, line in left[id(each)].items() if line[0] > 0},
                refunded=-sum(money for quantity, money in each.lines.values() if (quantity, money) <= (0, 0)),
                matched=-matched[id(each)],
            )
            for each in receipts
        ]


@dataclass
class Outcome:
    receipt: Receipt
    lines: dict
    refunded: int
    matched: Fraction


class Shop:
    """Two tills that ring up, edit and refund sales, and export them in every way."""

    def __init__(self, chance):
        self.chance = chance
        self.rows = []  # as the tills have them now
        self.unsent = {"A": [], "B": []}
        self.journals = {"A": [], "B": []}
        self.sent = []
        self.refund_numbers = itertools.count(900)
        self.day, self.minute, self.numbers = 11, 0, {}

    def lines(self, head, sign=1):
        items = self.chance.choices("abcd", k=self.chance.randint(1, 3))
        counts = [sign * self.chance.randint(1, 3) for _ in items]
        prices = [self.chance.choice([6, 6, 12]) for _ in items]
        return [replace(head, item=i, quantity=q, money=q * p) for i, q, p in zip(items, counts, prices, strict=True)]

    def ring_up(self):
        chance = self.chance
        self.minute += chance.choice([0, 1, 7])
        if chance.random() < 0.1:
            self.day, self.minute, self.numbers = min(self.day + 1, 28), 0, {} if self.day < 28 else self.numbers
        till = chance.choice("AB")
        number = self.numbers[till] = self.numbers.get(till, 0) + 1
        head = Row(till, number, self.day, self.minute, chance.choice(["", "Ann", "Ann", "Bob"]), "", "", 0, 0)
        if chance.random() < 0.3:
            named = str(chance.choice(self.rows).number) if self.rows and chance.random() < 0.4 else ""
            rows = self.lines(replace(head, number=next(self.refund_numbers), named=named), sign=-1)
        else:
            rows = self.lines(head)
            if chance.random() < 0.15:  # a void
                rows.append(replace(rows[0], quantity=-rows[0].quantity, money=-rows[0].money))
        self.rows += rows
        self.unsent[till] += rows

    def edit(self):
        """The rows of a receipt that is changed or cancelled."""
        head = self.chance.choice(self.rows)
        rows = self.lines(replace(head, cancelled=self.chance.random() < 0.3), sign=-1 if head.named else 1)
        at = [row.receipt for row in self.rows].index(head.receipt)
        self.rows = self.rows[:at] + rows + [row for row in self.rows[at:] if row.receipt != head.receipt]
        return rows

    def next_rows(self, till):
        """They may end in mid-receipt."""
        count = self.chance.randint(1, 7)
        while len(self.unsent[till]) < count:
            self.ring_up()
        rows, self.unsent[till] = self.unsent[till][:count], self.unsent[till][count:]
        return rows

    def next_file(self):
        """Its name, and its rows."""
        chance = self.chance
        till = chance.choice("AB")
        kind = chance.choice(["piece", "piece", "both", "journal", "journal", "cumulative", "edits", "copy"])
        name = f"{len(self.sent)}.csv"
        if kind == "journal":
            name = f"journal-{till}.csv"
            rows = self.journals[till] = self.journals[till] + self.next_rows(till)
        elif kind == "both":
            rows = self.next_rows("A") + self.next_rows("B")
        elif kind == "piece" or not self.sent:
            rows = self.next_rows(till)
        elif kind == "copy":
            rows = chance.choice(self.sent)
        elif kind == "edits":
            rows = list({row.receipt: each for each in (self.edit(), self.edit()) for row in each}.values())
            rows = [row for each in rows[: chance.randint(1, 2)] for row in each]
        else:
            for change in chance.choices([self.ring_up, self.edit], k=3):
                change()
            rows = [row for row in self.rows if row.day >= self.day - 1]
        self.sent.append(rows)
        return name, rows


class Model:
    """The deliveries that stand, and what the rule makes of each new file."""

    def __init__(self):
        self.deliveries = []
        self.versions = {}  # by name
        self.answer = None

    def add(self, name, rows, answer=None):
        """Raises Asked. Returns its place, or None for a duplicate."""
        versions = self.versions.setdefault(name, [])
        if any(rows == version.rows for version in versions):
            return None
        taken = len(versions[-1].rows) if versions else 0
        delivery = Delivery(statements_in(rows[taken:]), tuple(versions))
        Count(self.deliveries).settle(delivery, answer or self.answer)
        self.answer = answer or self.answer
        versions.append(Version(rows, len(self.deliveries), delivery))
        self.deliveries.append(delivery)
        return len(self.deliveries) - 1

    def retract(self, place):
        for version in itertools.chain(*self.versions.values()):
            version.is_retracted |= version.delivery is self.deliveries[place]
        self.deliveries[place] = None

    def replace(self, place, rows):
        """In the place of the rest of a grown file, a file with the same beginning counts for its own rest."""
        earlier = list(self.deliveries[place].beginnings)
        while earlier and earlier[-1].is_retracted:
            earlier.pop()
        if earlier and rows[: len(earlier[-1].rows)] != earlier[-1].rows:
            earlier = []
        delivery = Delivery(statements_in(rows[len(earlier[-1].rows) if earlier else 0 :]), tuple(earlier))
        if not delivery.statements:
            raise Empty
        Count(self.deliveries[:place]).settle(delivery, self.answer)
        self.deliveries[place] = delivery

    def outcomes(self):
        return Count(self.deliveries).net()

    def batches(self):
        """Each delivery's new baskets as {item: money}, if it had any. One that is gone is empty."""
        found = {}
        for outcome in self.outcomes():
            if outcome.receipt.batch is not None:
                basket = {item: money for item, (_, money) in outcome.lines.items()}
                found.setdefault(outcome.receipt.batch, []).append(basket)
        return [found[place] for place in sorted(found)]
