"""The daemon's figures, for Prometheus."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from basketd.output.alerts import ALERT_KINDS
from basketd.output.inert import inert
from basketd.output.status import Problem
from basketd.queries.support import supports
from basketd.sales.money import UNIT
from basketd.settings.service import items_of
from basketd.stream.snapshot import Snapshot
from basketd_daemon.daemon import Daemon
from basketd_daemon.engine.alerts.book import Contents
from basketd_daemon.engine.health import Health
from basketd_daemon.engine.shared.publisher import PublishedView
from basketd_daemon.status import SINCE_START, counts_of, problems_of


@dataclass(frozen=True)
class Metrics(Collector):
    """One scrape. All figures of the results come from the same snapshot."""

    daemon: Daemon

    def collect(self) -> Iterator[Metric]:
        view = self.daemon.engine.view
        health = self.daemon.engine.health()
        problems = problems_of(self.daemon)
        for name, meaning in SINCE_START.items():
            yield CounterMetricFamily(f"basketd_{name}", meaning, getattr(health, name))
        for name, meaning, value in self._gauges(view, health):
            if value is not None:
                yield GaugeMetricFamily(f"basketd_{name}", meaning, value)
        yield _family("itemsets", "Size of each set of results.", "set", counts_of(view.snapshot))
        present = {kind.value: int(kind in problems) for kind in Problem}
        yield _family("problem", "1 for each kind of problem that fails `status --check`.", "kind", present)
        yield from _alert_gauges(self.daemon.engine.alerts.fresh_contents())
        yield from _itemset_gauges(view.snapshot, self.daemon.configuration.service.gauge)
        yield from ProcessCollector(registry=None).collect()

    def _gauges(self, view: PublishedView, health: Health) -> list[tuple[str, str, float | None]]:
        window = view.snapshot.window
        watcher = self.daemon.watcher
        return [
            ("seq", "The last batch that answers reflect.", view.seq),
            ("accepted_seq", "The last batch on disk.", health.accepted_seq),
            ("generation", "Rises with each change of settings and each retraction.", view.generation),
            ("stale", "1 while answers are stale.", view.stale),
            ("paused", "1 while mining is paused.", health.paused),
            ("backlog_batches", "Batches on disk that answers do not yet reflect.", health.backlog_batches),
            ("backlog_baskets", "Baskets in those batches.", health.backlog_baskets),
            ("open_rejections", "Rejections that nobody has dealt with.", health.rejections),
            ("waiting_files", "Files in the watched directory not yet taken.", watcher.waiting if watcher else None),
            ("history_baskets", "Baskets in the history.", view.snapshot.history.baskets),
            ("window_baskets", "Baskets in the window.", window.baskets),
            ("window_batches", "Batches in the window.", len(window.table)),
            ("window_utility", "Total utility of the window.", window.utility / UNIT),
            ("last_search_seconds", "What the last search took.", health.last_search_seconds),
            ("last_delivery_timestamp_seconds", "When the last delivery came.", health.last_delivery),
            ("last_checkpoint_timestamp_seconds", "When the last checkpoint was written.", health.checkpoint_time),
            ("stored_bytes", "Size of the database and its write-ahead log.", self.daemon.engine.stored_bytes()),
        ]


def _alert_gauges(contents: Contents) -> Iterator[Metric]:
    counts = dict.fromkeys(ALERT_KINDS, 0)
    amounts = dict.fromkeys(ALERT_KINDS, 0.0)
    for entry in contents.calling:
        counts[entry.description.kind] += 1
        amounts[entry.description.kind] += (entry.description.money or 0) / UNIT
    yield _family("alerts_open", "Alerts that are open and not muted.", "kind", counts)
    yield _family("alerts_money", "The money at stake in those alerts.", "kind", amounts)


def _itemset_gauges(snapshot: Snapshot, gauges: tuple[str, ...]) -> Iterator[Metric]:
    if not gauges:
        return
    rows = list(supports(snapshot, [items_of(gauge) for gauge in gauges]).records())
    for name, field, meaning in (
        ("support", "support", "Baskets of the history that hold the itemset."),
        ("window_support", "window_support", "Baskets of the window that hold the itemset."),
        ("window_utility", "utility", "What the itemset earns in the window."),
        ("unknown", "unknown", "1 if one of its ids is excluded, or was never sold."),
    ):
        values = (float(row[field]) for row in rows)
        yield _family(f"itemset_{name}", meaning, "itemset", dict(zip(gauges, values, strict=True)))


def _family(name: str, meaning: str, label: str, values: Mapping[str, Any]) -> Metric:
    family = GaugeMetricFamily(f"basketd_{name}", meaning, labels=[label])
    for text, value in values.items():
        family.add_metric([inert(text)], value)  # the library escapes only quotes, backslashes and line feeds
    return family
