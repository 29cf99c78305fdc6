"""Which of the timeline's remarks are still a problem for `status --check`."""

import time

import sqlalchemy as sa

from basketd import reading as readers
from basketd.settings.mining import HOUR
from basketd_daemon.engine.shared.context import Context
from basketd_store import facts, ledger

ALARM_SECONDS = 36 * HOUR  # a till's nightly export renews the alarm in time, and a backfill's ends by itself


def open_remarks(context: Context) -> list[str]:
    """A sentence for each recent remark that nobody has dismissed."""
    remarks = context.publisher.view.snapshot.timeline.remarks.values()
    now = readers.wall_clock(time.time(), context.settings.reading)
    recent = [remark for remark in remarks if abs(now - remark.arrival) < ALARM_SECONDS]
    if not recent:
        return []
    with context.database.reading() as connection:
        dismissed = facts.read(connection).times_dismissed
    return [f"Delivery {remark.delivery}: {remark.text}" for remark in recent if remark.delivery > dismissed]


def dismiss(connection: sa.Connection) -> None:
    if last := ledger.last(connection):
        facts.write(connection, times_dismissed=last.number)
