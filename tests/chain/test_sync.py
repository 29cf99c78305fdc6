"""Real daemons in shops and at head office, with an archive between them."""

import itertools
import json
import random
import shutil
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

import duckdb
import pyarrow.dataset
import pytest

import basketd
from basketd.archive.folders import Archive
from basketd.errors import Conflict
from basketd.sales.money import to_decimal
from basketd_cli.chain.following import Round
from basketd_cli.chain.syncing import Sync
from tests.chain.archives import OPENING, export, write_sync
from tests.chain.killing import is_killed_after
from tests.daemons import BASKETD, eventually, running
from tests.daemons import basketd as command

EXACT = ("--min-support", 1, "--min-utility", "0.01", "--min-baskets", 1, "--window", "400d")
DAY = 86_400


def sync(daemon, address, store="north", **options):
    return Sync(daemon.client, Archive(address), store, **options).run()


def figures(done):
    return done["added"], done["corrected"], done["withdrawn"]


def closed_sets(rows):
    """All closed sets with their supports and money, which tell any two sets of baskets apart."""
    return {tuple(row["items"]): (row["support"], row["utility"]) for row in rows}


def in_daemon(daemon, **scope):
    eventually(lambda: not (now := daemon.client.status())["stale"] and now["seq"] == now["accepted_seq"])
    return closed_sets(daemon.client.top(all=True, **scope)["itemsets"])


def in_archive(address):
    miner = basketd.mine(address, min_support="off", min_utility="0.01", min_baskets=1)
    return closed_sets(miner.top(all=True).to_pylist())


def refunds_in(window):
    return Decimal(window["refunded"]), Decimal(window["unmatched"])


def plain_lines(address):
    """What a program that knows nothing of syncs reads, in a folder or on S3."""
    archive = Archive(address)
    table = pyarrow.dataset.dataset(archive.root, filesystem=archive.filesystem).to_table()
    return sorted(zip(*(table[name].to_pylist() for name in ("basket", "item", "amount")), strict=True))


def random_export(chance, day):
    """New receipts, refunds, and some of the day before's again with other lines."""
    rows = ["receipt,time,till,customer,item,description,quantity,amount\n"]
    for number in [*range(10 * day, 10 * day + 5), *chance.sample(range(10 * day - 10, 10 * day - 6), 2)]:
        sign = -1 if number % 10 == 3 else 1
        time = OPENING + timedelta(days=number // 10, minutes=30 * (number % 10))
        for item in chance.sample("abcde", chance.randint(1, 3)):
            count = sign * chance.randint(1, 2)
            rows.append(f"{number},{time},{number % 2},secret{number % 3},{item},Fine {item},{count},{count * 1.5}\n")
    return "".join(rows).encode()


def test_the_archive_and_head_office_follow_every_correction(tmp_path):
    chance = random.Random(1)
    archive = tmp_path / "archive"
    standing = []
    totals = []
    with (
        running(tmp_path / "shop", *EXACT, "--same-number", "same-sale", "--same-number", "all-lines") as shop,
        running(tmp_path / "office", *EXACT) as office,
    ):
        for day in range(1, 25):
            action = chance.choice(["push", "push", "push", "retract", "replace"]) if day > 3 else "push"
            if action == "push":
                standing.append((shop.client.push(random_export(chance, day), f"{day}.csv")["delivery"], day))
            else:
                number, its_day = standing.pop(chance.randrange(len(standing)))
                if action == "retract":
                    shop.client.post("/v1/retract", delivery=number)
                else:
                    new = shop.client.push(random_export(chance, its_day), f"{day}.csv", replace=number)
                    standing.append((new["delivery"], its_day))
            if chance.random() < 0.7:
                totals.append(figures(sync(shop, archive)))
                assert sync(shop, archive)["sync"] is None
                Round(office.client, Archive(archive), DAY).run()
                assert in_archive(archive) == in_daemon(shop) == in_daemon(office), day
                window = shop.client.status()["window"]
                plain = duckdb.sql(f"SELECT count(DISTINCT basket), sum(amount) FROM '{archive}/**/*.parquet'")
                assert plain.fetchall() == [(window["baskets"], window["utility"])]
                mined = basketd.mine(archive).update().window.refunded
                assert refunds_in(window) == refunds_in(office.client.status()["window"])
                assert refunds_in(window) == tuple(map(to_decimal, mined))
        assert 0 < window["unmatched"] < window["refunded"]
        assert office.client.top(store="north")["window"]["refunded"] == office.client.top()["window"]["refunded"]
        assert all(map(any, zip(*totals, strict=True)))
        assert in_daemon(office, store="north", till="1") == in_daemon(office, till="1") != {}
        assert office.client.support("a")["names"] == ["Fine a"]
        with running(tmp_path / "late office", *EXACT) as late:
            Round(late.client, Archive(archive), DAY).run()
            assert in_daemon(late) == in_daemon(office)
        office.client.post("/v1/shops", {"shops": [], "behind_after": DAY, "error": None})  # as if `follow` was killed
        before = in_daemon(office)
        assert Round(office.client, Archive(archive), DAY).run()["shops"][0]["error"] is None
        assert in_daemon(office) == before
    assert duckdb.sql(f"SELECT count(DISTINCT customer) FROM '{archive}/*/*.parquet'").fetchall() == [(3,)]


def test_a_kill_at_each_step_is_harmless(tmp_path, on_s3):
    with running(tmp_path, *EXACT) as shop:
        for address in (on_s3, tmp_path / "archive"):
            shop.client.post("/v1/sync/forget")
            shop.client.push(export({1: {"tea": 2}, 0: {"jam": 1}}), "first.csv")
            assert is_killed_after(5, shop.state, address, "north")  # the first record is there, and nobody knows
            sync(shop, address)
            for steps in itertools.count(1):
                shop.client.push(export({1: {"tea": 2 + steps}, 0: {"jam": 1}}), "edited.csv")
                before = in_archive(address)
                wrong = shop.client.push(export({5: {"gold": 9}}), "wrong.csv")["delivery"]
                shop.client.push(f"tea bun{steps}\n".encode().replace(b"\n", b":3:2 1\n"), "a.txt")
                was_killed = is_killed_after(steps, shop.state, address, "north")
                assert in_archive(address) in (before, in_daemon(shop))
                seen = [(basket, item) for basket, item, _ in plain_lines(address)]
                assert len(seen) == len(set(seen))
                shop.client.post("/v1/retract", delivery=wrong)
                sync(shop, address)
                assert in_archive(address) == in_daemon(shop)
                assert Archive(address).shop("north").uploads() == []
                assert sum(amount for *_, amount in plain_lines(address)) == shop.client.status()["window"]["utility"]
                if not was_killed:
                    break
            assert steps > 9


def test_the_commands_on_s3(tmp_path, on_s3):
    address = on_s3.replace("override=", "override=http://")
    with running(tmp_path / "shop", *EXACT) as shop, running(tmp_path / "office", *EXACT) as office:
        shop.client.push(export({1: {"tea": 2, "bun": 1}}), "1.csv")
        assert "1 new basket" in shop.cli("sync", address, "--store", "Café Nord").stdout
        with subprocess.Popen([*BASKETD, "follow", address, "--every", "1s", "--state", office.state]) as follower:
            try:
                eventually(lambda: office.client.status()["baskets"] == 1)
                shop.client.push(export({2: {"tea": 2}}), "2.csv")
                sync(shop, address, "Café Nord")
                eventually(lambda: office.client.status()["baskets"] == 2)
            finally:
                follower.kill()
        assert in_daemon(office, store="Café Nord") == in_daemon(shop)
        refused = shop.cli("sync", address.replace("s3://", "s3://basketd:wrong-secret@"), "--store", "Café Nord")
        assert (refused.returncode, "wrong-secret" in refused.stderr, "Traceback" in refused.stderr) == (
            1,
            False,
            False,
        )
    mined = command("mine", address, *EXACT, "--format", "json")
    assert closed_sets(json.loads(mined.stdout)["itemsets"]) == {("tea",): (2, 4), ("bun", "tea"): (1, 3)}


def test_a_restored_box_and_its_twin_neither_double_nor_overwrite(tmp_path):
    archive = tmp_path / "archive"
    second, third = export({2: {"bun": 1}, 3: {"jam": 4}}), export({4: {"egg": 3}})
    with running(tmp_path / "old", *EXACT) as old:
        old.client.push(export({1: {"tea": 2}}), "1.csv")
        assert old.cli("sync", archive, "--store", "north").returncode == 0
        old.stop()
        shutil.copytree(old.state, tmp_path / "new/state")
        old.start()
        for content in (second, third):
            old.client.push(content, "more.csv")
        old.client.push(b"oil:5:5\n", "undated.txt")
        sync(old, archive)
        whole = in_archive(archive)
        with pytest.raises(Conflict, match='syncs as "north"'):
            sync(old, archive, "south")
        with pytest.raises(Conflict, match="lacks sync 2"):
            sync(old, tmp_path / "unmounted")

        with running(tmp_path / "new", *EXACT) as new:
            new.client.push(b"oil:5:5\n", "undated.txt")
            new.client.push(export({9: {"pie": 6}}), "9.csv")
            refused = new.cli("sync", archive, "--store", "north")
            assert (refused.returncode, "--take-over" in refused.stderr, in_archive(archive)) == (1, True, whole)
            sync(new, archive, take_over=True)
            whole[("pie",)] = (1, Decimal(6))
            assert in_archive(archive) == whole
            again = new.client.push(second, "found again.csv")["delivery"]
            assert (figures(sync(new, archive)), in_archive(archive)) == ((0, 2, 0), whole)
            new.client.post("/v1/retract", delivery=again)
            assert figures(sync(new, archive)) == (0, 0, 2)
            assert in_archive(archive).keys() == {("tea",), ("egg",), ("oil",), ("pie",)}
        with pytest.raises(Conflict, match="does not know of"):
            sync(old, archive)


def test_a_box_from_a_backup_undoes_no_later_refund_or_retraction(tmp_path):
    archive = tmp_path / "archive"
    header = "receipt,time,customer,item,quantity,amount\n"
    refund = f"{header}2,2024-03-02 10:00,ann,tea,-1,-2\n".encode()
    with running(tmp_path / "old", *EXACT) as old:
        first = old.client.push(f"{header}1,2024-03-01 10:00,ann,tea,3,6\n".encode(), "sale.csv")["delivery"]
        wrong = old.client.push(export({7: {"gold": 900}}), "wrong.csv")["delivery"]
        sync(old, archive)
        old.stop()
        shutil.copytree(old.state, tmp_path / "new/state")
        old.start()
        old.client.push(refund, "refund.csv")
        old.client.post("/v1/retract", delivery=wrong)
        sync(old, archive)

    def archived():
        return in_archive(archive), basketd.mine(archive).update().window.refunded

    latest = archived()
    assert latest == ({("tea",): (1, 4)}, (20_000, 0))
    with running(tmp_path / "new", *EXACT) as new:
        assert figures(sync(new, archive, take_over=True)) == (0, 0, 0)
        assert archived() == latest
        new.client.push(refund, "refund.csv")
        sync(new, archive)
        assert archived() == latest
        for number in (wrong, first):
            new.client.post("/v1/retract", delivery=number)
        sync(new, archive)
        assert basketd.mine(archive).update().window.baskets == 0


def test_a_new_box_takes_no_other_sale_for_an_inherited_one(tmp_path):
    """Each case has a day of its own. It gives the old box's sale, the new one's, and whether they are one."""
    header = "store,till,receipt,time,item,amount\n"
    cases = [
        ("shop,1,7,{} 10:00,tea,2", "cafe,1,7,{} 15:00,bun,3", False),
        ("shop,1,7,{} 10:00,tea,2", "cafe,1,7,{} 10:00,bun,3", False),
        ("shop,1,7,{} 00:00,tea,2", "shop,2,7,{} 00:00,tea,2", False),
        ("shop,1,7,{} 10:00,tea,2", "shop,front,7,{} 10:00,tea,2", True),
        ("shop,1,7,{} 10:00,tea,2", "shop,1,7,{} 11:00,tea,3", True),
        (",,7,{} 10:00,tea,2", "shop,1,7,{} 10:00,tea,3", True),
    ]
    archive = tmp_path / "archive"
    with running(tmp_path / "old", *EXACT) as old, running(tmp_path / "new", *EXACT) as new:

        def push(box, row, day, **options):
            return box.client.push(f"{header}{row.format(f'2024-03-{day:02}')}\n".encode(), "a.csv", **options)

        for day, (row, _, _) in enumerate(cases, start=1):
            push(old, row, day)
        push(old, "shop,1,7,{} 10:00,tea,2", 20)
        sync(old, archive)

        unpriced = new.client.push(b"tea bun\n", "unpriced.txt")["delivery"]
        with pytest.raises(Conflict, match="has money, and this box count"):
            sync(new, archive, take_over=True)
        new.client.post("/v1/retract", delivery=unpriced)
        sync(new, archive, take_over=True)

        replaced = []
        for day, (_, row, _) in enumerate(cases, start=1):
            push(new, row, day)
            replaced.append(any(figures(sync(new, archive))[1:]))
        push(new, "shop,1,7,{} 15:00,bun,3", 20, same_number="another-sale")
        assert [*replaced, figures(sync(new, archive))] == [*(is_one for *_, is_one in cases), (1, 0, 0)]


def test_unsynced_sales_are_kept_up_to_the_bound_and_a_problem_comes_first(tmp_path):
    bounded = "from basketd import limits; limits.UNSYNCED_BASKETS = 8; from basketd_cli.main import main; main()"
    settings = ("--window", 1, "--keep-baskets", 0)
    numbers = itertools.count(1)
    with running(tmp_path, *settings, command=[sys.executable, "-c", bounded]) as shop:

        def problem_after(baskets):
            for number in itertools.islice(numbers, baskets):
                shop.client.push(export({number: {"tea": 1}}), "a.csv")
                shop.client.post("/v1/checkpoint")
            return shop.client.status()["problems"].get("sync", "")

        sync(shop, tmp_path / "archive")
        assert problem_after(4) == ""
        assert "8 baskets, of at most 8. Run" in problem_after(4)
        assert figures(sync(shop, tmp_path / "archive")) == (8, 0, 0)
        assert problem_after(0) == ""
        problem_after(11)
        eventually(lambda: "3 older baskets can no longer be sent" in problem_after(0))
        done = sync(shop, tmp_path / "archive")
        assert (done["added"], done["notes"]) == (8, ["3 baskets had waited too long, and never reach the archive."])
        shop.client.post("/v1/retract", delivery=1)  # it left the log long ago
        assert figures(sync(shop, tmp_path / "archive")) == (0, 0, 1)


def test_head_office_says_who_is_behind_and_a_bad_file_stops_only_its_shop(tmp_path):
    archive = tmp_path / "archive"
    for store, hour in (("east", 1), ("north", 300), ("south", 301), ("west", 302)):
        write_sync(archive, store, {hour: {"tea": 2}})
        Archive(archive).shop(store).note_synced(0 if store == "west" else 2**32)
    write_sync(archive, "south", {303: {"tea": 2}})
    damaged = archive / "south/00000002-001.parquet"
    good = damaged.read_bytes()
    damaged.write_bytes(good[:-9])
    with running(tmp_path, *EXACT) as office:
        done = office.cli("follow", archive, "--once")
        assert (done.returncode, f"{damaged} is damaged" in done.stderr) == (1, True)
        assert in_daemon(office) == {("tea",): (4, 8)}
        assert [shop["store"] for shop in office.client.top()["behind"]] == ["east", "south", "west"]
        damaged.write_bytes(good)
        (archive / "west/_closed").touch()
        office.stop()
        office.start()
        assert Round(office.client, Archive(archive), 2 * DAY).run()["error"] is None
        assert in_daemon(office) == {("tea",): (5, 10)}
        sentence = "1 shop is behind: east since 2024-03-01 10:00."
        assert sentence in office.cli("bundles", "--store", "north").stdout
        assert json.loads(office.cli("status", "--format", "json").stdout)["problems"]["shops"] == sentence
    assert command("report", archive, "-o", tmp_path / "chain.html").returncode == 0
    assert sentence in (tmp_path / "chain.html").read_text()
    mined = json.loads(command("mine", archive, "--format", "json").stdout)
    assert ([shop["store"] for shop in mined["behind"]], mined["notes"][-1]) == (["east"], sentence)


def test_head_office_applies_a_correction_from_before_the_baskets_that_it_keeps_for_slices(tmp_path):
    archive = tmp_path / "archive"
    with running(tmp_path, "--min-support", 1, "--window", 1, "--keep-baskets", 0, "--remember", 1) as office:
        for day in range(7):
            write_sync(archive, "north", {24 * day + 1: {"tea": 2, "jam": 1}})
            Round(office.client, Archive(archive), DAY).run()
            in_daemon(office)
            office.client.post("/v1/checkpoint")
        write_sync(archive, "north", {1: {"tea": 2}, 200: {"bun": 1}}, [1, 25])
        Round(office.client, Archive(archive), DAY).run()
        in_daemon(office)
        assert [office.client.support(item)["support"] for item in ("tea", "jam", "bun")] == [6, 5, 1]
        by_store = office.client.support("tea", store="north")
        assert by_store["support"] < 6
        assert not by_store["scope"]["complete"]


def test_a_retracted_refund_leaves_head_offices_window_with_its_own_day(tmp_path):
    archive = tmp_path / "archive"
    with running(tmp_path / "shop", "--window", "3d") as shop, running(tmp_path / "office", "--window", "3d") as office:
        tallies = []
        for day in range(1, 6):
            rows = [f"{day},2024-03-0{day} 10:00,tea,1,2\n", "r,2024-03-01 11:00,jam,-1,-5\n"]
            for row in rows[: 2 if day == 1 else 1]:
                shop.client.push(f"receipt,time,item,quantity,amount\n{row}".encode(), "a.csv")
            if day == 3:
                shop.client.post("/v1/retract", delivery=2)
            sync(shop, archive)
            Round(office.client, Archive(archive), DAY).run()
            in_daemon(office)
            tallies.append(office.client.status()["window"]["refunded"])
        assert tallies == [5, 5, 0, 0, 0]
        with pytest.raises(Conflict, match="would count twice"):
            Round(shop.client, Archive(archive), DAY).run()
        with pytest.raises(Conflict, match="would count twice"):
            sync(office, archive, "head office")


def test_a_shop_that_has_not_synced_is_not_said_to_have_lost_sales(tmp_path):
    archive = tmp_path / "archive"

    def silent_after(day, selling, syncing):
        for store in selling:
            write_sync(archive, store, {24 * day + hour: {"tea": 2} for hour in range(24)})
        for store in syncing:
            Archive(archive).shop(store).note_synced(int((OPENING + timedelta(days=day + 1)).timestamp()))
        Round(office.client, Archive(archive), DAY).run()
        in_daemon(office)
        return [each["store"] for each in office.client.get("/v1/alerts")["alerts"] if each["kind"] == "silent_store"]

    with running(tmp_path, *EXACT) as office:
        stores = ["idle", "north", "offline"]
        for day in range(10):
            assert silent_after(day, stores, stores) == []
        for day in range(10, 15):
            silent = silent_after(day, ["north"], ["idle", "north"])
        assert silent == ["idle"]
