"""A cause for an alert, in words."""

from collections.abc import Callable, Sequence
from datetime import datetime

from basketd.analysis.alerts.causes import Cause
from basketd.analysis.alerts.findings import EARLIEST_REAL_TIME, WEEKS_UNTIL_USUAL, Finding, Outcome, Subject
from basketd.output.alerts import SalesAlert, money_at_stake
from basketd.output.text import counted, date_of
from basketd.sales.money import UNIT
from basketd_daemon.engine.alerts.book import Description

NameOf = Callable[[str], str]
LISTED = 5  # of the other things that one cause covers

FLOODS = {
    SalesAlert.FALL: "Many products stopped selling",
    SalesAlert.SURGE: "Many products sell far more than usual",
    SalesAlert.SILENT_STORE: "Many stores fell silent",
    SalesAlert.SILENT_TILL: "Many tills fell silent",
}
RECOVERIES = {
    SalesAlert.FALL: "It is selling again.",
    SalesAlert.SURGE: "Sales are back to usual.",
    SalesAlert.SILENT_STORE: "Sales are coming again.",
    SalesAlert.SILENT_TILL: "Sales are coming again.",
}


def describe(cause: Cause, name_of: NameOf, *, has_money: bool) -> Description:
    """The figures are those of the finding that leads, or of a whole flood. The money is that of all."""
    subject = cause.lead.subject
    if cause.is_flood:
        subject = Subject(subject.kind, store=None if subject.kind == SalesAlert.SILENT_STORE else subject.store)
    told = cause.findings if cause.is_flood else cause.findings[:1]
    since = min(finding.since for finding in told)
    until = max(finding.until for finding in told)
    is_dated = since >= EARLIEST_REAL_TIME
    expected = sum(finding.expected for finding in told)
    seen = sum(finding.seen for finding in told)
    money = round(sum(finding.money for finding in _apart(cause.findings)) / UNIT * 100) * UNIT // 100

    baskets = counted(seen, "basket") if seen else "no basket"
    pronoun, was = ("They", "were") if cause.is_flood or len(subject.items) > 1 else ("It", "was")
    verb = f"{pronoun} {was} in" if cause.lead.subject.items else "There was"
    span = f" from {_moment(since)} to {_moment(until)}" if is_dated else ""
    sentences = [f"{verb} {baskets}{span}, where about {expected:,.0f} were expected."]
    if others := [each for each in cause.findings if cause.is_flood or each is not cause.lead]:
        labels = [_label(finding.subject, name_of) for finding in others[:LISTED]]
        more = f", and {len(others) - LISTED:,} more" if len(others) > LISTED else ""
        sentences.append(f"{'Among them' if cause.is_flood else 'Likewise'}: {'; '.join(labels)}{more}.")
    if not (cause.is_flood or subject.items or subject.store or subject.till):
        sentences.append("If the shop has been closed, as on a holiday, there is nothing to do.")
    if has_money:
        sentences.append(money_at_stake(subject.kind, money / UNIT))
    return Description(
        kind=subject.kind.value,
        title=FLOODS[subject.kind] + _at(subject.store) if cause.is_flood else _title(subject, name_of),
        text=" ".join(sentences),
        items=list(subject.items),
        names=[name_of(item) for item in subject.items],
        store=subject.store,
        till=subject.till,
        since=date_of(since) if is_dated else None,
        until=date_of(until) if is_dated else None,
        expected=round(expected, 1),
        seen=seen,
        money=money if has_money else None,
    )


def outcome_of(cause: Cause) -> str:
    if cause.lead.outcome == Outcome.BECAME_USUAL:
        return f"After {WEEKS_UNTIL_USUAL} weeks, this is taken to be usual."
    return RECOVERIES[cause.lead.subject.kind]


def _apart(findings: Sequence[Finding]) -> list[Finding]:
    """Without those whose sales are a part of another's: a set's of its item's, or a store's of all stores'."""
    subjects = {finding.subject for finding in findings}

    def is_part(subject: Subject) -> bool:
        stores = (subject.store, None)
        sets = (subject.items, *((item,) for item in subject.items))
        wholes = {subject._replace(items=items, store=store) for items in sets for store in stores} - {subject}
        return bool(subject.items) and not wholes.isdisjoint(subjects)

    return [finding for finding in findings if not is_part(finding.subject)]


def _title(subject: Subject, name_of: NameOf) -> str:
    if not subject.items:
        label = _label(subject, name_of)
        return f"{label[0].upper()}{label[1:]} fell silent" if label else "No sales are being delivered"
    is_set = len(subject.items) > 1
    if subject.kind == SalesAlert.FALL:
        what = "stopped selling together" if is_set else "stopped selling"
    else:
        what = "sell together far more than usual" if is_set else "sells far more than usual"
    return f"{' + '.join(map(name_of, subject.items))} {what}{_at(subject.store)}"


def _label(subject: Subject, name_of: NameOf) -> str:
    if subject.items:
        return " + ".join(map(name_of, subject.items)) + _at(subject.store)
    if subject.till:
        return f"till {subject.till}{_at(subject.store)}"
    return f"store {subject.store}" if subject.store else ""


def _at(store: str | None) -> str:
    return f" at store {store}" if store else ""


def _moment(seconds: int) -> str:
    """Such as Tue 10 Jan 2017 22:14. Midnight is a date with no time of day."""
    moment = datetime.fromisoformat(date_of(seconds))
    return f"{moment:%a} {moment.day} {moment:%b %Y %H:%M}".removesuffix(" 00:00")
