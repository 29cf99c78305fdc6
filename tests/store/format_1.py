"""What is in format-1.db, which every later version must open. `make` wrote it, and must never write it again."""

from tests.engines import answers, expected, push, started

SETTINGS = {"window": 2}
DAYS = [
    [
        {item: 1 + (day * till + n) % 7 for n, item in enumerate("abcdef") if (day + 2) * (till + 3) % (n + 3) < 2}
        | {"g": 2}
        for till in range(5)
    ]
    for day in range(8)
]


def deliver(engine, day, name=None):
    lines = [
        f"R{till},2024-03-0{day + 1} 10:00,{item},Item {item},{amount}\n"
        for till, basket in enumerate(DAYS[day])
        for item, amount in basket.items()
    ]
    content = "".join(["basket,time,item,name,amount\n", *lines]).encode()
    return push(engine, content, name or f"{day}.csv", as_file=True)


def right_answers():
    return expected(DAYS[:2] + DAYS[3:], **SETTINGS)


def make(state, target):
    """It has history beyond the log, a retraction, checkpoints with differences, and a tail to replay."""
    from basketd_store.backups import back_up

    with started(state, {"keep_baskets": 0}, **SETTINGS) as engine:
        for day in range(7):
            deliver(engine, day)
            if day == 3:
                engine.retract("2.csv")
            answers(engine)
            engine.checkpoint()
        deliver(engine, 7)
        back_up(state, target)
