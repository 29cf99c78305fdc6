"""A rejection stays open until its own sales are in."""

import pytest

from basketd.errors import BadInput
from tests.engines import push, retune, started

HEADER = "Receipt,Timestamp,SKU,Qty,Price\n"


def day(date, first=1, last=5):
    return "".join(f"{n},2024-03-{date} 09:{n:02},tea,1,2\n" for n in range(first, last + 1))


def send(engine, text, name="sales.csv", **terms):
    return push(engine, text.encode(), name, **{"as_file": True} | terms)


def reject(engine, text, name="sales.csv", **terms):
    with pytest.raises(BadInput):
        send(engine, text, name, **terms)


def test_another_days_file_does_not_mend_it_but_its_own_sales_do_under_any_name(tmp_path):
    with started(tmp_path) as engine:
        reject(engine, HEADER + day(18) + "6,2024-03-18 10:00,jam,x,2\n")
        send(engine, HEADER + day(19))
        send(engine, HEADER + day(18, last=3), "morning.csv")
    with started(tmp_path) as engine:
        assert engine.health().rejections == 1
        send(engine, HEADER + day(18, first=4, last=6).replace(",2\n", ",2.50\n"), "evening.csv")
        assert engine.health().rejections == 0


def test_each_rejected_day_is_open_by_itself_and_trying_again_adds_none(tmp_path):
    with started(tmp_path) as engine:
        for date in (18, 19, 19):
            reject(engine, HEADER + day(date) + f"6,2024-03-{date} 10:00,jam,x,2\n")
        assert engine.health().rejections == 2
        send(engine, HEADER + day(19, last=6))
        assert [entry.number for entry in engine.ledger(9, states=["rejected"])] == [1]


def test_yesterdays_cumulative_export_does_not_stand_in_for_todays(tmp_path):
    with started(tmp_path) as engine:
        send(engine, HEADER + day(18))
        reject(engine, HEADER + day(18) + "1,2024-03-19 10:00,jam,x,2\n", "today.csv")
        send(engine, HEADER + day(18), "copy.csv")
        assert engine.health().rejections == 1


def test_an_unreadable_file_is_mended_by_its_header_or_by_a_setting(tmp_path):
    header = "Nr,Wann,Ding,Wieviel,Zu\n"
    with started(tmp_path, columns="basket=Receipt,item=SKU") as engine:
        reject(engine, header + day(18))
        reject(engine, header + day(19))
        send(engine, HEADER + day(20))
        assert engine.health().rejections == 2
        send(engine, HEADER + day(18), "mended.csv")
        retune(engine, columns="basket=Nr,time=Wann,item=Ding,quantity=Wieviel,price=Zu")
        send(engine, header + day(19), "again.csv")
        assert engine.health().rejections == 0


def test_baskets_without_receipts_are_known_by_their_items_and_a_request_by_its_key(tmp_path):
    with started(tmp_path) as engine:
        reject(engine, "a b:3:1 2\nc:1:1\nd e:3:1\n", "x.txt")
        reject(engine, "d e:3:1\n", "x.txt", key="k")
        engine.reject("z.txt", "z.txt cannot be opened.", "directory")
        send(engine, "c:1:1\nf:1:1\n", "x.txt")
        assert engine.health().rejections == 3
        send(engine, "a b:3:1 2\nc:1:1\nd e:3:1 2\n", "mended.txt")
        send(engine, "g:1:1\n", "x.txt", key="k")
        assert engine.health().rejections == 1
        assert (engine.dismiss(), engine.health().rejections) == (1, 0)
