"""Finding a cause by its topics, against asking every open cause in turn."""

from dataclasses import replace
from random import Random

import pytest

from basketd.analysis.alerts.causes import Causes
from basketd.analysis.alerts.findings import Finding, Outcome, Subject
from basketd.output.alerts import SalesAlert
from tests.alerts.shops import HOUR


class NaiveCauses(Causes):
    def _explaining(self, finding):
        return next((cause for cause in self.open.values() if cause.explains(finding)), None)


def random_finding(chance, time):
    kind = chance.choice([SalesAlert.FALL, SalesAlert.SURGE, SalesAlert.SILENT_STORE])
    items = () if kind == SalesAlert.SILENT_STORE else tuple(sorted(chance.sample("abcdefgh", chance.randint(1, 2))))
    subject = Subject(kind, items, chance.choice([None, "north", "south"]))
    partners = tuple(chance.sample("abcdefgh", chance.randint(0, 2)))
    return Finding(subject=subject, since=time, until=time, expected=20, seen=0, value=1, partners=partners)


@pytest.mark.parametrize("seed", range(5))
def test_the_same_causes_open_and_end_through_restarts(seed):
    chance, causes, naive, going_on, time = Random(seed), Causes(), NaiveCauses(), {}, 0
    for _ in range(600):
        time += chance.randrange(2 * (seed + 1) * HOUR)
        finding = random_finding(chance, time)
        if going_on.pop(finding.subject, None):
            finding = replace(finding, outcome=Outcome.RECOVERED)
        else:
            going_on[finding.subject] = finding
        assert causes.take(finding) == naive.take(finding)
        assert causes.open == naive.open
        if chance.random() < 0.05:
            saved, causes = causes.export(), Causes()
            causes.restore(saved)
