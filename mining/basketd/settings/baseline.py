"""What `trends` compares a slice with: its --against."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from enum import StrEnum

from basketd.errors import BadSetting
from basketd.settings.mining import Span, parse_span
from basketd.settings.scope import Slice

EXAMPLES = "before, rest, a duration such as 28d, or conditions such as store=3, weekdays=mon-fri or from=2024-03-01"
_FIELDS = {each.name.rstrip("_"): each for each in fields(Slice)}


class Against(StrEnum):
    BEFORE = "before"  # the same slice at earlier times
    REST = "rest"  # the other baskets of the same dates
    OTHER = "other"  # the same slice with some conditions changed


@dataclass(frozen=True)
class Baseline:
    """The baskets that a slice is compared with are those of `chosen` that the slice does not hold."""

    kind: Against
    chosen: Slice
    seconds: int | None = None  # how far BEFORE reaches back


def baseline_of(asked: Slice, against: Sequence[str]) -> Baseline:
    """Raises BadSetting."""
    if against and all("=" in each for each in against):
        return Baseline(Against.OTHER, _changed(asked, against))
    if len(against) > 1:
        raise BadSetting(f"--against can be repeated only with conditions. Give {EXAMPLES}.")
    word = against[0] if against else Against.BEFORE
    undated = replace(asked, from_=None, to=None)
    if word == Against.REST:
        if asked.is_whole:
            raise BadSetting("--against rest needs a slice to compare with the rest, such as --store or --weekdays.")
        return Baseline(Against.REST, Slice() if undated.is_whole else Slice(from_=asked.from_, to=asked.to))
    if asked.to and not asked.from_:
        raise BadSetting(f"No basket comes before a slice that ends on {asked.to} and has no start. Add --from.")
    return Baseline(Against.BEFORE, undated, None if word == Against.BEFORE else _duration(word))


def _duration(text: str) -> int:
    with suppress(ValueError):
        span = parse_span(text)
        if span.seconds and span == Span(seconds=span.seconds):
            return span.seconds
    raise BadSetting(f"--against {text!r} cannot be used: give {EXAMPLES}.")


def _changed(asked: Slice, conditions: Sequence[str]) -> Slice:
    """The two dates are one condition, so giving either of them replaces both."""
    changes: dict[str, list[str] | str] = {}
    for condition in conditions:
        key, _, value = condition.partition("=")
        if (field := _FIELDS.get(key.strip().lower())) is None:
            raise BadSetting(f"--against {condition!r} cannot be used: begin with one of {', '.join(_FIELDS)}.")
        changes[field.name] = [*changes.get(field.name, ()), value] if field.metadata["many"] else value
    if changes.keys() & {"from_", "to"}:
        asked = replace(asked, from_=None, to=None)
    try:
        return Slice.parse(asked.written() | changes)
    except BadSetting as error:
        raise BadSetting(f"In --against, {error}") from None
