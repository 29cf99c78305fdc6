"""Which rows are sales. Rules of the operator and the system come first, then what type and status columns say."""

import re
from collections.abc import Collection

from basketd.numeric.arrays import Array
from basketd.reading.columns.choosing.options import Options
from basketd.reading.columns.lines import sales_in
from basketd.reading.columns.roles import folded, locate
from basketd.reading.columns.rows.order_fields import with_order_fields
from basketd.reading.columns.rows.sorting import Sorting
from basketd.reading.columns.rows.statuses import (
    EVENT_HEADER,
    FLAG_HEADER,
    STATUS_HEADER,
    TYPE_HEADER,
    VOIDING,
    Evidence,
    Mark,
    Meaning,
    header_is,
    marks_in,
    note_unknown_values,
)
from basketd.reading.context import ReadContext, listed, quoted
from basketd.reading.formats.tables import LoadedTable
from basketd.settings.reading import RowRule


class RowKinds:
    """Sorts a table's rows. Read its `headers` with the other columns, then call `sort`."""

    def __init__(self, context: ReadContext, header: list[str], options: Options, goods: Collection[str] = ()) -> None:
        """In a table with a column for each item, `goods` are those that may be one, whatever they are called."""
        self._rules = [
            (Meaning.VOID, rule, self._located(context, rule, header)) for rule in context.reading.leave_out or ()
        ]
        described = options.system.rows if options.system else {}
        system_rules = [
            (Meaning(meaning), rule, found[0])
            for meaning, rules in described.items()
            for rule in rules
            if (found := locate(rule.header, header))
        ]
        self._own_rules = len(self._rules)
        self._rules += system_rules
        self._named = "status" in options.settled
        if self._named:
            self._statuses = [name for choice in options["status"] for name in choice]
        elif context.reading.session:  # an event that failed or was cancelled has still happened
            self._statuses = []
        else:
            ruled = {name for _, _, name in system_rules if header_is(TYPE_HEADER, name)}
            ruled |= {name for name in goods if not re.search(VOIDING, folded(name))}
            patterns = (TYPE_HEADER, STATUS_HEADER, FLAG_HEADER, EVENT_HEADER)
            self._statuses = [
                name for name in header if name not in ruled and any(header_is(pattern, name) for pattern in patterns)
            ]

    @staticmethod
    def _located(context: ReadContext, rule: RowRule, header: list[str]) -> str:
        found = locate(rule.header, header)
        if not found:
            cause = f"there is no column {quoted(rule.header)} to filter by; its columns are {listed(header, 20)}"
            raise context.error(cause, "Correct --leave-out.")
        return found[0]

    @property
    def headers(self) -> list[str]:
        return [name for _, _, name in self._rules] + self._statuses

    def sort(self, rows: LoadedTable, evidence: Evidence) -> Array | None:
        """Each row's LineKind, or None if all are sales.

        Rows that are no part of a receipt leave `rows.keep`. Of the others, those that are malformed are rejected.
        """
        columns = with_order_fields(rows, self.headers, evidence.basket)
        marks = []
        for meaning, rule, name in self._rules:
            column = columns[name] if meaning is Meaning.VOID else rows.columns[name]
            marks.append(Mark(meaning, column, column.matching(rule.pattern) != rule.negated))
        sorting = Sorting(rows, evidence)
        for mark in marks[: self._own_rules]:
            sorting.leave_out(mark, sorting.rows_of(mark), as_void=True)
        marks = marks[self._own_rules :]
        for name in self._statuses:
            marks += marks_in(rows, columns[name], evidence, is_named=self._named)
        for meaning in (Meaning.DISCOUNT, Meaning.OTHER, Meaning.VOID, Meaning.REFUND, Meaning.REFUNDED):
            for mark in marks:
                if mark.meaning is meaning and mark.values.any():
                    sorting.apply(mark)
        sorting.leave_out_itemless()
        for name in self._statuses:
            note_unknown_values(rows, [mark for mark in marks if mark.column.header == name], sorting.rows_of)
        if (left_out := rows.context.left_out) and not sales_in(rows, sorting.kinds).keep.any():
            rows.context.note(f"No row is a sale: {'; '.join(left_out)}.")
        if rows.faults:
            passed = set(rows.lines[~rows.keep].tolist())
            rows.context.reject_malformed([fault for fault in rows.faults if fault[0] not in passed])
        return sorting.kinds
