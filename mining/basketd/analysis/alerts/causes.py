"""One cause makes one alert: findings that go together are gathered under the first of them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any

from basketd.analysis.alerts.findings import Finding, Outcome, Subject
from basketd.output.alerts import SalesAlert
from basketd.settings.mining import DAY

TOGETHER = 3 * DAY  # findings that open further apart have causes of their own
FLOOD = 5  # alerts of one kind, in one store and within a day. Any more are one alert


@dataclass(frozen=True)
class Cause:
    """It is over once all its findings are. A flood has no finding that leads, as it is about many things."""

    key: str
    opened: int  # by the baskets' times
    findings: tuple[Finding, ...]
    is_flood: bool = False

    @property
    def lead(self) -> Finding:
        return self.findings[0]

    @property
    def is_over(self) -> bool:
        return all(finding.outcome for finding in self.findings)

    @property
    def topics(self) -> set[Hashable]:
        """Whatever it explains shares one of these with it."""
        return set() if self.is_flood else _topics_of(self.lead.subject)

    def with_finding(self, finding: Finding) -> Cause:
        findings = {each.subject: each for each in self.findings} | {finding.subject: finding}
        return replace(self, findings=tuple(findings.values()))

    def explains(self, finding: Finding) -> bool:
        """Whether it is about the same product, in a set or another store, or about a partner in the same promotion."""
        lead = self.lead.subject
        subject = finding.subject
        if self.is_flood or lead.kind != subject.kind:
            return False
        if lead == subject or (lead.items and lead.items == subject.items and not (lead.store and subject.store)):
            return True
        related = {*subject.items, *(finding.partners if subject.kind == SalesAlert.SURGE else ())}
        return abs(finding.until - self.opened) <= TOGETHER and not related.isdisjoint(lead.items)


class Causes:
    """The causes that are open."""

    def __init__(self) -> None:
        self.open: dict[str, Cause] = {}
        self._keys: dict[Subject, str] = {}  # of each open finding's cause
        self._by_topic: defaultdict[Hashable, dict[str, int]] = defaultdict(dict)  # open causes' keys, each numbered
        self._numbers = count()
        self._openings: dict[str, list[int]] = {}  # the latest times, for each kind and store

    def take(self, finding: Finding) -> Cause | None:
        """Note a finding that has begun or ended. Returns its cause, if that has begun or ended with it."""
        if finding.outcome:
            return self._end(finding)
        known = self._explaining(finding) or self._flood(finding)
        cause = known.with_finding(finding) if known else Cause(key_of(finding.subject), finding.until, (finding,))
        is_new = cause.key not in self.open
        self._keep(cause)
        self._keys[finding.subject] = cause.key
        return cause if is_new else None

    def update(self, findings: Iterable[Finding]) -> None:
        """Take the latest figures of findings that are still open."""
        latest = {finding.subject: finding for finding in findings}
        for key, cause in self.open.items():
            updated = (each if each.outcome else latest.get(each.subject, each) for each in cause.findings)
            self.open[key] = replace(cause, findings=tuple(updated))

    def export(self) -> str:
        return json.dumps({"open": [asdict(cause) for cause in self.open.values()], "openings": self._openings})

    def restore(self, text: str) -> None:
        saved = json.loads(text)
        self._openings = saved["openings"]
        for fields in saved["open"]:
            cause = Cause(**fields | {"findings": tuple(map(_finding_of, fields["findings"]))})
            self._keep(cause)
            self._keys |= {finding.subject: cause.key for finding in cause.findings if not finding.outcome}

    def _keep(self, cause: Cause) -> None:
        if cause.key not in self.open:
            number = next(self._numbers)
            for topic in cause.topics:
                self._by_topic[topic][cause.key] = number
        self.open[cause.key] = cause

    def _drop(self, key: str) -> Cause:
        cause = self.open.pop(key)
        for topic in cause.topics:
            del self._by_topic[topic][key]
            if not self._by_topic[topic]:
                del self._by_topic[topic]
        return cause

    def _explaining(self, finding: Finding) -> Cause | None:
        """The first to have opened. Thousands may be open, so only those that share a topic with it are asked."""
        topics = (*_topics_of(finding.subject), *finding.partners)
        near = sorted((number, key) for topic in topics for key, number in self._by_topic.get(topic, {}).items())
        return next((self.open[key] for _, key in near if self.open[key].explains(finding)), None)

    def _end(self, finding: Finding) -> Cause | None:
        if (key := self._keys.pop(finding.subject, None)) is None:
            return None
        self.open[key] = self.open[key].with_finding(finding)
        return self._drop(key) if self.open[key].is_over else None

    def _flood(self, finding: Finding) -> Cause | None:
        """The flood that this finding is part of, which may be a new one. Otherwise, count it towards one."""
        subject = finding.subject
        place = key_of(Subject(subject.kind, store=None if subject.kind == SalesAlert.SILENT_STORE else subject.store))
        openings = [time for time in self._openings.get(place, ()) if abs(finding.until - time) <= DAY]
        self._openings[place] = [*openings, finding.until][-FLOOD:]
        if len(openings) < FLOOD:
            return None
        floods = [cause for key, cause in self.open.items() if cause.is_flood and key.startswith(place)]
        if floods and abs(finding.until - floods[-1].opened) <= TOGETHER:
            return floods[-1]
        return Cause(f"{place} {finding.until}", finding.until, (), is_flood=True)


def key_of(subject: Subject) -> str:
    return json.dumps(subject)


def _topics_of(subject: Subject) -> set[Hashable]:
    return set(subject.items) or {subject}


def _finding_of(fields: dict[str, Any]) -> Finding:
    kind, items, store, till = fields["subject"]
    typed: dict[str, Any] = {
        "subject": Subject(SalesAlert(kind), tuple(items), store, till),
        "outcome": fields["outcome"] and Outcome(fields["outcome"]),
        "partners": tuple(fields["partners"]),
    }
    return Finding(**fields | typed)
