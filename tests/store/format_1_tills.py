"""What is in format-1-tills.db. Release 190961d wrote it with `make`, and it must never be written again."""

from tests.engines import push, started

SETTINGS = {"min_support": 1, "min_utility": 1, "window": 3}
OLD_COLUMNS = "basket=Till+Receipt"
HEADER = "Till,Receipt,Timestamp,SKU,Qty,Price\n"


def day(number):
    """Two tills with the same numbers, and a refund."""
    date = f"2024-03-{number:02}"
    rows = ["T1,1,% 09:00,tea,1,2", "T2,1,% 09:04,jam,1,3", "T1,2,% 10:00,tea,-1,2", "T2,2,% 11:00,rye,2,4"]
    return [row.replace("%", date) for row in [*rows, "T2,2,% 11:00,bun,1,1"]]


# The last day comes in two files, which are cut in mid-receipt. The second ends in mid-receipt too.
FILES = [*map(day, range(1, 10)), day(10)[:-1], [day(10)[-1], "T2,3,2024-03-10 12:00,tea,1,2"]]


def deliver(engine, rows, name, **terms):
    return push(engine, (HEADER + "\n".join(rows)).encode(), name, as_file=True, **terms)


def make(state, target):
    """The first days have left the log."""
    from basketd_store.backups import back_up

    with started(state, {"keep_baskets": 0}, columns=OLD_COLUMNS, **SETTINGS) as engine:
        for number, rows in enumerate(FILES, 1):
            deliver(engine, rows, f"{number}.csv")
            engine.checkpoint()
        back_up(state, target)
