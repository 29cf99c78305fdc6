"""What is in format-1-blanks.db. Release 190961d wrote it with `make`, and it must never be written again."""

from tests.engines import push, started

SETTINGS = {"min_support": 1, "min_utility": 1, "window": 3}
HEADER = "Receipt,Timestamp,SKU,Qty,Price\n"


def day(number):
    """Its second and its last receipt have blank dates."""
    date = f"2024-03-{number:02}"
    rows = [f"1,{date} 09:00,tea,1,2", "2,,jam,1,3", f"3,{date} 11:00,rye,1,4", "4,,bun,1,1"]
    return [f"{number}{row}" for row in rows]


def deliver(engine, rows, name):
    return push(engine, (HEADER + "\n".join(rows)).encode(), name, as_file=True)


def make(state, target):
    """The first days have left the log."""
    from basketd_store.backups import back_up

    with started(state, {"keep_baskets": 0}, **SETTINGS) as engine:
        for number in range(1, 11):
            deliver(engine, day(number), f"{number}.csv")
            engine.checkpoint()
        back_up(state, target)
