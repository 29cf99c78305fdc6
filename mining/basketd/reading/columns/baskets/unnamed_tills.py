"""A till's column may have any header. In a list sorted by number, the first rows give it away.

Such a column parts a number's lines into blocks with times of their own, and each of its values goes through the
numbers without gaps. A column about lines, such as a size, a course or a tax rate, does not.
"""

import re
from collections import defaultdict
from itertools import groupby
from operator import itemgetter

from basketd.reading.columns.choosing.options import Options
from basketd.reading.columns.roles import Roles, columns_flag
from basketd.reading.context import ReadContext, quoted
from basketd.reading.formats.tables import LazyTable
from basketd.reading.questions import Ambiguity
from basketd.settings.reading import UNUSED

CLOCK = re.compile(r"\d\d?:\d\d.*")
LEAST_SHARED = 3  # numbers; twice as many without times of day
NEARLY_ALL = 0.8

Receipt = list[tuple[str, str, list[str]]]
"""The rows of one number and day, each after its time and its item, in the order of time."""


def check_no_unnamed_till(context: ReadContext, table: LazyTable, options: Options, roles: Roles) -> None:
    """Where the till is known, the column may be the store."""
    role = "store" if "till" in roles else "till"
    used = {header for headers in roles.values() for header in headers}
    unused = [at for at, header in enumerate(table.header) if header not in used]
    if not unused or role in roles or options.system or table.nested or context.reading.session:
        return
    if "basket" not in roles or role in options.settled or "basket" in options.settled:
        return
    receipts = _receipts(table, roles)
    for at in unused:
        if _tells_tills_apart(receipts, at):
            header = table.header[at]
            cause = f"{quoted(header)} seems to tell apart {role}s that use the same {'+'.join(roles['basket'])}"
            remedy = f"If it is the {role}, set {columns_flag(role, header)}; if not, {columns_flag(role, UNUSED)}."
            raise Ambiguity(context, cause, remedy, columns={role: header})


def _receipts(table: LazyTable, roles: Roles) -> list[Receipt]:
    rows = [row for row in table.sample if len(row) >= len(table.header)]

    def cells(*wanted: str) -> list[str]:
        places = [table.header.index(header) for role in wanted for header in roles.get(role, ())]
        return [" ".join([row[at] for at in places]) for row in rows]

    receipts: dict[tuple[str, str], Receipt] = defaultdict(list)
    numbers = cells("basket", "store", "till")
    for number, time, item, row in zip(numbers, cells("time"), cells("item"), rows, strict=True):
        receipts[number, CLOCK.sub("", time)].append((time, item, row))
    return [sorted(receipt, key=itemgetter(0)) for receipt in receipts.values()]


def _tells_tills_apart(receipts: list[Receipt], at: int) -> bool:
    shared = [receipt for receipt in receipts if any(row[at] != receipt[0][2][at] for _, _, row in receipt)]
    if len(shared) < LEAST_SHARED:
        return False
    has_clock = len({time for receipt in receipts for time, _, _ in receipt if CLOCK.search(time)}) > LEAST_SHARED
    parted = sum(_is_in_blocks(receipt, at, has_clock=has_clock) for receipt in shared)
    if parted < max(NEARLY_ALL * len(shared), LEAST_SHARED * (1 if has_clock else 2)):
        return False
    lines = [(place, item, row[at].strip()) for place, receipt in enumerate(receipts) for _, item, row in receipt]
    places = defaultdict(set)
    for place, _, value in lines:
        places[value].add(place)
    blocks = sum(map(len, places.values()))
    has_no_gaps = all(len(own) >= max(NEARLY_ALL * (max(own) - min(own) + 1), 2) for own in places.values())
    items = len({item for _, item, _ in lines})
    goes_with_item = items == len({line[1:] for line in lines}) and (not has_clock or items < NEARLY_ALL * len(lines))
    may_number_lines = blocks == len(lines) and not (has_clock and _are_out_of_order(shared, at))
    return has_no_gaps and "" not in places and not goes_with_item and not may_number_lines


def _is_in_blocks(receipt: Receipt, at: int, *, has_clock: bool) -> bool:
    blocks = [value for value, _ in groupby(row[at] for _, _, row in receipt)]
    shares_a_time = len({time for time, _, _ in receipt}) < len({(time, row[at]) for time, _, row in receipt})
    return len(blocks) == len(set(blocks)) and not (has_clock and shares_a_time)


def _are_out_of_order(receipts: list[Receipt], at: int) -> bool:
    """Lines are numbered from the same value each time, but either till may be the first to reach a number."""
    return len({receipt[0][2][at] for receipt in receipts}) > 1
