"""What makes a statement one about a known receipt, and what it then does."""

import random
from collections import Counter
from datetime import datetime, timedelta
from itertools import chain, pairwise, permutations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd.errors import Conflict
from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import describe
from basketd.ledger.records.statements import Statements
from basketd.settings.reading import SameNumber
from tests.api.deliveries import delivery_of
from tests.engines import fresh_view, push, started
from tests.ledger.shops import HEADER, SETTINGS, Till, baskets_in, export
from tests.mining.streams import sales_in
from tests.seeded import seeded

WITH_TILL = f"Till,{HEADER}"
MORNING = ["1,@ 09:00,tea,1,2", "2,@ 09:10,jam,2,3", "2,@ 09:10,bun,1,1"]


@seeded(40)
@given(
    st.lists(st.dictionaries(st.sampled_from("abcdef"), st.integers(1, 9), min_size=1), min_size=1, max_size=12),
    st.sampled_from([{}, {"batch_size": 2}, {"window": "9d"}]),
    st.randoms(),
)
def test_an_export_cut_anywhere_and_sent_again_in_any_form_counts_once(baskets, settings, random):
    rows = [f"{n},2024-03-{13 + n // 3} 09:00,{i},{q},2" for n, each in enumerate(baskets) for i, q in each.items()]
    edges = [0, *(at for at in range(1, len(rows)) if random.random() < 0.3), len(rows)]
    till = Till(columns="basket=Receipt,price=Price", **settings)
    for start, stop in pairwise(edges):
        till.send(*rows[start:stop])
        assert till.send(*rows[start:stop]).repeats == len({row.split(",")[0] for row in rows[start:stop]})
    assert till.send(*rows).repeats == len(baskets)
    assert till.baskets == baskets


def test_a_later_export_repeats_edits_and_cancels():
    till = Till(f"Status,{HEADER}")
    till.send(*(f"Completed,{row}" for row in [*MORNING, "3,@ 09:20,rye,1,4"]))
    later = ["Cancelled,1,@ 09:00,tea,1,2", "Completed,2,@ 09:10,jam,5,3", "Completed,3,@ 09:20,rye,1,4"]
    added = till.send(*later, "Completed,4,@ 09:30,tea,1,2")
    assert (added.baskets, added.amended, added.repeats) == (1, 2, 1)
    assert till.baskets == [{"jam": 5}, {"rye": 1}, {"tea": 1}]


@pytest.mark.parametrize("time", ["@ 09:10", ""])
def test_lines_of_one_item_add_up_across_a_cut(time):
    till = Till()
    till.send(f"1,{time},tea,1,2", f"2,{time},jam,2,3", f"2,{time},bun,1,1")
    assert "completes receipt '2'" in till.send(f"2,{time},jam,5,3", f"3,{time},rye,1,4").notes[-1]
    assert till.baskets == [{"tea": 1}, {"jam": 7, "bun": 1}, {"rye": 1}]


def test_a_receipt_goes_on_past_midnight_and_each_till_has_its_own_last():
    till = Till(WITH_TILL)
    till.send("A,7,@ 23:59:50,tea,1,2")
    till.send("B,7,@ 23:59:55,rye,1,4")
    till.send("A,7,# 00:00:05,jam,1,3")
    assert till.baskets == [{"tea": 1, "jam": 1}, {"rye": 1}]


def test_an_export_that_overlaps_by_its_last_receipt_does_not_add_it_to_itself():
    till = Till()
    till.send(*MORNING[:2])
    till.send(*MORNING[1:], "3,@ 09:20,rye,1,4")
    assert till.baskets == [{"tea": 1}, {"jam": 2, "bun": 1}, {"rye": 1}]


@pytest.mark.parametrize(
    ("row", "answers"),
    [
        ("2,@ 09:10,jam,5,3", {"more-lines": [{"jam": 7, "bun": 1}], "all-lines": [{"jam": 5}]}),
        ("2,@ 11:40,jam,5,3", {"another-sale": [{"jam": 2, "bun": 1}, {"jam": 5}], "same-sale": [{"jam": 5}]}),
    ],
)
def test_what_cannot_be_told_is_asked(row, answers):
    for answer, baskets in answers.items():
        unsure, told = Till(), Till(same_number=answer)
        unsure.send(*MORNING)
        with pytest.raises(Conflict, match=f"receipt '2' of 2024-03-13.*--same-number {answer}"):
            unsure.send(row)
        told.send(*MORNING)
        assert (told.send(row).repeats, told.send(row).repeats) == (0, 1)
        assert told.baskets[1:] == baskets


def test_the_daemon_asks_once_and_remembers_the_answer(tmp_path):
    other_till = export("1,@ 11:40,tea,1,2")
    with started(tmp_path, **SETTINGS) as engine:
        push(engine, export(*MORNING), "1.csv")
        with pytest.raises(Conflict, match=r"counted with the time 2024-03-13.09:00"):
            push(engine, other_till, "2.csv")
        push(engine, other_till, "2.csv", same_number=(SameNumber.ANOTHER_SALE,))
        assert engine.health().rejections == 0
    with started(tmp_path, **SETTINGS) as engine:
        push(engine, export("2,@ 12:00,rye,1,4"), "3.csv")
        engine.retract("2.csv")
        assert baskets_in(fresh_view(engine).snapshot) == [{"tea": 1}, {"jam": 2, "bun": 1}, {"rye": 1}]


def test_two_tills_without_times_of_day_are_not_taken_for_edits():
    till = Till()
    till.send(*(f"{n},@,tea,{n},2" for n in range(1, 9)))
    with pytest.raises(Conflict, match=r"other lines\. So it is with 7 more"):
        till.send(*(f"{n},@,jam,{n},3" for n in range(1, 9)))


def test_nor_are_they_where_each_has_only_a_few_receipts():
    till = Till()
    till.send("1,@,tea,1,2", "2,@,jam,1,3", "2,@,bun,1,1")
    with pytest.raises(Conflict, match="other lines"):
        till.send("1,@,rye,1,4", "2,@,egg,1,1")
    till.send("1,@,tea,3,2", "2,@,jam,1,3")
    assert till.baskets == [{"tea": 3}, {"jam": 1}]


@pytest.mark.parametrize("timed", [True, False])
def test_cumulative_exports_of_two_unnamed_tills_keep_both_tills_sales_and_their_edits(timed):
    def day(item, minutes_later):
        times = [f" 09:{3 * n + minutes_later * (n != 8):02}" * timed for n in range(12)]
        return [f"{n},@{time},{item}{n},1,2" for n, time in enumerate(times)]

    till = Till(same_number="another-sale")
    first, second = day("a", 0), day("b", 2)
    for rows in (first[:7], second[:7], first, second):
        till.send(*rows)
    till.send(second[0].replace("b0,1", "b0,5"), *second[1:])
    sold = {item: quantity for basket in till.baskets for item, quantity in basket.items()}
    assert sold == {f"{item}{n}": 1 for item in "ab" for n in range(12)} | {"b0": 5}
    assert len(till.baskets) == 24


def test_a_column_that_appears_or_goes_makes_no_other_receipt():
    till = Till()
    till.send(*MORNING)
    other_till = ["T2,1,@ 09:04,beer,1,5", "T2,2,@ 09:10,rye,1,4"]
    added = till.send(*other_till, *(f"T1,{row}" for row in MORNING), header=WITH_TILL)
    assert (added.baskets, added.repeats) == (2, 2)
    assert till.send(*MORNING).repeats == 2
    assert till.send("1,@ 09:00:20,tea,2", header="Receipt,Timestamp,SKU,Amount").repeats == 1
    assert till.baskets == [{"tea": 1}, {"jam": 2, "bun": 1}, {"beer": 1}, {"rye": 1}]


@pytest.mark.parametrize("paddings", [("00", ""), ("", "00")])
def test_a_copy_that_has_lost_its_leading_zeros_is_a_repeat(paddings):
    till = Till(WITH_TILL)
    added = [till.send(*(f"{zeros}3,{zeros}{row}" for row in MORNING)) for zeros in paddings]
    assert [(each.baskets, each.repeats) for each in added] == [(2, 0), (0, 2)]


def test_a_till_is_named_by_its_sender_or_by_its_subfolder(tmp_path):
    with started(tmp_path, subfolders="store/till", **SETTINGS) as engine:
        for terms in ({"till": "A"}, {"till": "B"}, {"till": "B"}):
            push(engine, export(MORNING[0]), "sales.csv", as_file=True, **terms)
        push(engine, export(MORNING[0]), "north/3/2024/sales.csv", as_file=True, subfolder="north/3/2024")
        snapshot = fresh_view(engine).snapshot
    places = [(sale.store, sale.till) for sale in sales_in(snapshot, snapshot.window)]
    assert places == [(None, "A"), (None, "B"), ("north", "3")]


def test_a_blank_date_is_known_again_beside_another_neighbour():
    till = Till()
    till.send("5,,gum,1,1", "6,# 09:00,tea,1,2")
    assert till.send("4,@ 17:00,jam,1,3", "5,,gum,1,1", "6,# 09:00,tea,1,2").repeats == 2


def test_a_number_with_its_time_as_the_id_is_a_receipt_each_time():
    till = Till(columns="basket=Receipt+Timestamp")
    for row in (MORNING[0], "1,@ 15:00,jam,1,3", MORNING[0]):
        till.send(row)
    assert till.baskets == [{"tea": 1}, {"jam": 1}]


def test_a_receipt_needs_a_date_to_be_a_repeat():
    till = Till("Receipt,SKU")
    for _ in range(2):
        till.send("1,a")
        till.send("1,b", "2,c")
    assert Counter(item for basket in till.baskets for item in basket) == {"a": 2, "b": 2, "c": 2}


def test_a_new_price_list_is_no_edit(tmp_path):
    (prices := tmp_path / "prices.csv").write_text("item,price\ntea,2\njam,3\n")
    till = Till("Receipt,Timestamp,SKU,Qty", prices=prices)
    till.send("1,@ 09:00,tea,1", "2,@ 09:10,jam,1")
    prices.write_text("item,price\ntea,20\njam,30\n")
    till.send("1,@ 09:00,tea,1", "2,@ 09:10,jam,2")
    assert till.money == [{"tea": 2}, {"jam": 60}]


def test_hashes_tell_similar_ids_apart_and_never_change():
    ids = ["", "\0", "é", *map(str, range(50_000)), *(f"{n:07}" for n in range(50_000))]
    hashes = fingerprints.of_ids(ids)
    assert len(np.unique(hashes)) == len(ids)
    assert (fingerprints.of_receipts(pa.array(ids, pa.large_string())[2:]) == hashes[2:]).all()
    rows = describe(Statements(delivery_of([{"a": 1}], [0], ["536365"]).baskets)).rows
    assert rows[["day", "key", "lines"]].tolist() == [(0, 2703860870370184901, 4679475091452509725)]


@pytest.mark.parametrize("end", ["# 00:00", "# 00:40"])
def test_an_overlapping_export_from_midnight_repeats_the_end_of_a_receipt(tmp_path, end):
    night = ["7,@ 23:59,tea,1,2", f"7,{end},jam,1,3", "8,# 00:50,rye,1,4", "9,# 01:00,bun,1,1"]
    rest = [{"rye": 1}, {"bun": 1}]
    with started(tmp_path, **SETTINGS) as engine:
        push(engine, export("6,@ 20:00,egg,1,1"), "0.csv")
        push(engine, export("6,@ 20:00,egg,1,1", *night[:3]), "1.csv")
        assert push(engine, export(*night[1:]), "2.csv").repeats == 2
        engine.retract("0.csv")
        assert baskets_in(fresh_view(engine).snapshot) == [{"egg": 1}, {"tea": 1, "jam": 1}, *rest]
        engine.retract("1.csv")
        assert baskets_in(fresh_view(engine).snapshot) == [{"jam": 1}, *rest]


def test_a_copy_of_a_file_that_went_on_past_midnight_is_a_repeat():
    till = Till()
    till.send("7,@ 23:59:50,tea,1,2")
    for _ in range(2):
        till.send("7,# 00:00:05,jam,1,3", "8,# 00:10:00,rye,1,4")
    till.send("8,# 00:10:00,rye,1,4", "9,# 09:00:00,bun,1,1")
    assert till.baskets == [{"tea": 1, "jam": 1}, {"rye": 1}, {"bun": 1}]


NIGHT = ["6,@ 20:00,egg,1,1", "7,@ 23:40,tea,1,2", "7,# 00:20,tea,1,2", "7,# 00:20,jam,1,3", "8,# 00:50,rye,1,4"]


@pytest.mark.parametrize("exports", list(permutations([NIGHT[:2], NIGHT[2:], NIGHT[:4]])))
def test_exports_that_are_cut_at_midnight_count_once_in_any_order(exports):
    till = Till()
    for count, rows in enumerate([*exports, *exports, NIGHT], 1):
        till.send(*rows)
        if count >= len(exports):
            assert sorted(till.baskets, key=sorted) == [{"egg": 1}, {"tea": 2, "jam": 1}, {"rye": 1}]


def test_an_export_from_midnight_that_may_overlap_in_part_is_asked_about():
    till = Till()
    till.send(*NIGHT[:3])
    with pytest.raises(Conflict, match="some of those lines may be counted already"):
        till.send(NIGHT[2], "7,# 00:45,tea,1,2")


def test_a_number_that_comes_round_in_the_morning_is_another_receipt():
    till = Till()
    till.send("1,@ 22:00,tea,1,2")
    till.send("1,# 05:30,tea,1,2")
    assert till.baskets == [{"tea": 1}, {"tea": 1}]


@pytest.mark.parametrize(("name", "times"), [("", ["09:00", "09:02"]), ("T1", ["09:05", "09:08"])])
def test_several_open_receipts_go_on_in_the_next_file(name, times):
    files = [
        ["5,@ 09:00,tea,1,2", "6,@ 09:02,jam,1,3"],
        [f"5,@ {times[0]},bun,1,1", f"6,@ {times[1]},rye,1,4", "7,@ 09:09,egg,1,1"],
    ]
    till = Till(WITH_TILL)
    for rows in [*files, *files]:
        till.send(*(f"{name},{row}" for row in rows))
    assert till.baskets == [{"tea": 1, "bun": 1}, {"jam": 1, "rye": 1}, {"egg": 1}]


def test_open_receipts_that_get_an_item_again_are_asked_about():
    files = [["5,@ 09:00,tea,2,2", "6,@ 09:02,jam,1,3"], ["5,@ 09:00,tea,1,2", "6,@ 09:02,rye,1,4"]]
    unsure, told = Till(), Till(same_number="more-lines")
    unsure.send(*files[0])
    with pytest.raises(Conflict, match="other lines for 2 receipts"):
        unsure.send(*files[1])
    for rows in files:
        told.send(*rows)
    assert told.baskets == [{"tea": 3}, {"jam": 1, "rye": 1}]


def test_tabs_that_stay_open_for_hours_add_up_once_that_is_answered():
    files = [
        ["5,@ 19:00,ale,1,4", "6,@ 19:10,gin,1,6"],
        ["6,@ 20:00,gin,1,6", "5,@ 20:30,ale,1,4", "7,@ 20:40,ale,1,4"],
        ["5,@ 21:30,ale,1,4"],
    ]
    unsure, told = Till(), Till(same_number="open-tab", columns="basket=Receipt")
    unsure.send(*files[0])
    with pytest.raises(Conflict, match="--same-number open-tab"):
        unsure.send(*files[1])
    for rows in [*files, *files, list(chain(*files))]:
        told.send(*rows)
    assert told.baskets == [{"ale": 3}, {"gin": 2}, {"ale": 1}]


@pytest.mark.parametrize("seed", range(20))
def test_a_night_of_tabs_counts_the_same_wherever_it_is_cut(seed):
    chance = random.Random(seed)
    orders = []
    for tab in range(1, 9):
        time = datetime(2024, 3, 13, 21) + timedelta(seconds=chance.randrange(4 * 3600))
        for item in chance.choices("abc", k=chance.randint(1, 4)):
            time += timedelta(seconds=chance.randrange(60, 3000))
            orders.append((time, tab, item))
    rows = [f"{tab},{time},{item},1,2" for time, tab, item in sorted(orders)]
    edges = [0, *sorted(chance.sample(range(1, len(rows)), 3)), len(rows)]
    files = [rows[start:stop] for start, stop in pairwise(edges)]
    till = Till(columns="basket=Receipt", same_number=["open-tab", "more-lines"])
    for each in files + chance.sample(files, 2):
        till.send(*each)
    tabs = {tab: Counter(item for _, own, item in orders if own == tab) for _, tab, _ in sorted(orders)}
    assert till.baskets == list(tabs.values())


def test_an_identical_receipt_of_another_unnamed_till_is_no_repeat():
    first = ["1,@,tea,1,2", "2,@,jam,1,3", "3,@,egg,1,1"]
    second = ["1,@,tea,1,2", "2,@,rye,1,4", "3,@,bun,1,1"]
    unsure, told = Till(), Till(same_number="another-sale")
    unsure.send(*first[:2])
    with pytest.raises(Conflict, match="another-sale"):
        unsure.send(*second[:2])
    for rows in (first[:2], second[:2], first, second, first):
        told.send(*rows)
    assert sorted(item for basket in told.baskets for item in basket) == ["bun", "egg", "jam", "rye", "tea", "tea"]


def test_a_blank_date_is_edited_beside_another_neighbour():
    till = Till()
    till.send("5,,gum,1,1", "6,# 09:00,tea,1,2")
    till.send("4,@ 17:00,jam,1,3", "5,,gum,2,1", "6,# 09:00,tea,1,2")
    assert till.baskets == [{"gum": 2}, {"tea": 1}, {"jam": 1}]


def test_an_overlapping_export_that_begins_in_mid_receipt_does_not_cut_it_short():
    rows = ["1,@ 09:00:05,tea,1,2", "1,@ 09:00:20,jam,1,3", "2,@ 09:05:10,rye,1,4", "3,@ 09:09:10,bun,1,1"]
    till = Till()
    till.send(*rows[:3])
    till.send(*rows[1:])
    assert till.baskets == [{"tea": 1, "jam": 1}, {"rye": 1}, {"bun": 1}]
    till.send("0,@ 08:00:10,egg,1,1", *rows[1:])  # this one covers the missing line's time
    assert till.baskets[0] == {"jam": 1}


def test_the_last_lines_of_a_delivery_do_not_continue_their_own_receipt():
    rows = ["1,@ 09:00:05,tea,1,2", "1,@ 09:01:20,jam,1,3", "1,@ 09:01:30,rye,1,4", "2,@ 09:09:10,bun,1,1"]
    till = Till()
    till.send(*rows[:3])
    till.send(*rows[1:])
    assert till.baskets == [{"tea": 1, "jam": 1, "rye": 1}, {"bun": 1}]


def lines_of_a_morning(clock):
    receipts = enumerate(["ab", "cd", "efeg", "hi", "jk", "lm"], 8)
    return [f"{n},@{f' 09:{3 * n}' * clock},{item},1,2" for n, items in receipts for item in items]


@pytest.mark.parametrize("clock", [True, False])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("start", [5, 6, 7])
def test_a_rolling_export_that_may_begin_in_mid_receipt_is_asked_about(start, step, clock):
    rows = lines_of_a_morning(clock)
    first, second = rows[:12][::step], rows[start:][::step]
    unsure = Till()
    unsure.send(*first)
    with pytest.raises(Conflict, match="only the last lines of receipt '10'"):
        unsure.send(*second)
    for answer, lines in (("more-lines", 14), ("all-lines", 18 - start)):
        told = Till(same_number=answer)
        told.send(*first)
        told.send(*second)
        assert sum(sum(basket.values()) for basket in told.baskets) == lines


@pytest.mark.parametrize("clock", [True, False])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("cuts", [(3, 9), (1, 7), (7, 11)])
def test_files_with_the_newest_first_are_joined_in_either_order(cuts, order, clock):
    rows = lines_of_a_morning(clock)
    whole, till = Till(), Till()
    whole.send(*rows)
    files = [rows[start:stop][::-1] for start, stop in pairwise([0, *cuts, len(rows)])][::order]
    for each in files + files:
        till.send(*each)
    assert sorted(till.baskets, key=sorted) == whole.baskets
