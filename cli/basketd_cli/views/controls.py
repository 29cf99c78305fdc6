"""The options of the controls for level, store and period, as values and labels. Each has the one that is chosen."""

from basketd_cli.views import phrases
from basketd_cli.views.choice import ALL, periods_of
from basketd_cli.views.overview import Overview


def level_labels(overview: Overview) -> dict[str, str]:
    outline = overview.outline
    levels = {level.casefold(): level for level in ("", *outline["kinds"], *outline["levels"], overview.choice.level)}
    return {level: phrases.level_name(level) or "Products" for level in levels.values()}


def store_labels(overview: Overview) -> dict[str, str]:
    stores = [each["store"] for each in overview.outline["stores"]]
    return {store: store or "All stores" for store in ("", *stores * (len(stores) > 1), overview.choice.store)}


def period_labels(overview: Overview, *, any_dates: bool) -> dict[str, str]:
    periods = periods_of(overview.outline)
    labels = {period: f"Last {phrases.duration(days)}" for period, days in periods.items()}
    if ALL in labels:
        labels[ALL] = f"Since {phrases.day(periods[ALL].first)}"
    if any_dates and overview.days:
        chosen = overview.choice.period
        if chosen not in labels and ".." not in chosen:
            labels[chosen] = phrases.days(overview.days)
        labels[chosen if ".." in chosen else f"{overview.days.first}..{overview.days.last}"] = "Other dates…"
    return labels
