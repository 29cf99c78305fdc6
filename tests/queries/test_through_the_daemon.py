"""The same answers from Python, HTTP and the command line, and what only a daemon has."""

import io
import json
import subprocess
from contextlib import contextmanager
from decimal import Decimal

import pytest

import basketd
from basketd.api.client import Refused
from basketd.output.text import dumps
from basketd.queries.asking import ask
from basketd.queries.questions import Bundles, History, Inspect, Listing, Rules, Suggest, Support, Top, Trends
from basketd.simulation import shop_files
from basketd_cli.commands.changes import _events
from basketd_daemon.http.openapi import description
from basketd_daemon.http.routes import ENDPOINTS
from tests.daemons import BASKETD, eventually, running

FILES = list(shop_files(days=8, customers=800))
DENSE = (" ".join(f"i{n:02}" for n in range(40)) + "\n").encode() * 3 + b"other\n"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with running(tmp_path_factory.mktemp("shop"), "--window", "4d", "--min-support", "30") as daemon:
        for name, content in FILES:
            daemon.client.push(content, name)
        yield daemon


@pytest.fixture(scope="module")
def snapshot():
    miner = basketd.Miner(window="4d", min_support=30)
    for name, content in FILES:
        miner.add(content, name)
    return miner.update()


KINDS = {"object": dict, "array": list, "integer": int, "number": int | Decimal, "string": str, "boolean": bool}
KINDS["null"] = type(None)
API = description(ENDPOINTS)


def assert_fits(value, schema):
    """Stricter than JSON Schema: a field that is not described is an error too."""
    if "$ref" in schema:
        schema = API["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        nulls = [each for each in schema["anyOf"] if each.get("type") == "null"]
        others = [each for each in schema["anyOf"] if "$ref" in each or isinstance(value, KINDS[each["type"]])]
        return assert_fits(value, (nulls if value is None else others)[0])
    assert isinstance(value, KINDS[schema["type"]]), (value, schema)
    if isinstance(value, dict):
        fields = schema.get("properties") or dict.fromkeys(value, schema["additionalProperties"])
        assert set(schema.get("required", ())) <= set(value) <= set(fields)
        for name, field in value.items():
            assert_fits(field, fields[name])
    for each in value if isinstance(value, list) else ():
        assert_fits(each, schema["items"])
    return None


def described(daemon, method, path):
    operation = daemon.client.get("/v1/openapi.json")["paths"][path][method]
    return operation["responses"]["200"]["content"]["application/json"]["schema"]


@pytest.mark.parametrize(
    ("words", "question", "shown"),
    [
        ("bundles --across category", Bundles(across="category"), "Bacon + Eggs"),
        ("suggest nappies --backtest", Suggest(item=("nappies",), backtest=True), "Baby wipes: bought with Nappies"),
        ("top --with milk --min-size 2", Top(with_=("milk",), min_size=2), "Cereal + Milk"),
        ("itemsets --set frequent --maximal --all", Listing(set="frequent", maximal=True, all=True), "Baby wipes"),
        ("support milk cereal --explain", Support(item=("milk", "cereal"), explain=True), "It is in NDIS"),
        ("support milk --baskets --offset 2", Support(item=("milk",), baskets=True, offset=2), "Rows 3 to 22"),
        ("rules --if nappies", Rules(if_=("nappies",)), "Nappies → Baby wipes"),
        ("trends --direction up", Trends(direction="up"), "Strawberries"),
        (
            "trends --weekdays sat,sun --against weekdays=mon,fri",
            Trends(weekdays="sat,sun", against=("weekdays=mon,fri",)),
            "Against weekdays=mon,fri",
        ),
        (
            "trends --product strawberries --from 2025-04-11 --against 3d",
            Trends(product="strawberries", from_="2025-04-11", against=("3d",)),
            "partner",
        ),
        ("history milk --by week", History(item=("milk",), by="week"), "2025-04-07 to 2025-04-13"),
        ("inspect milk", Inspect(item=("milk",)), "TWU"),
    ],
)
def test_a_command_prints_what_python_answers(shop, snapshot, words, question, shown):
    printed = json.loads(shop.cli(*words.split(), "--format", "json").stdout, parse_float=Decimal)

    assert printed == json.loads(dumps(ask(snapshot, question).document()), parse_float=Decimal) | {"generation": 1}
    assert_fits(printed, described(shop, "get", f"/v1/{printed['query']}"))
    table = shop.cli(*words.split()).stdout
    assert shown in table and "2025-04-14" in table


def test_the_other_calls_answer_as_they_are_described(tmp_path):
    with running(tmp_path, "--watch", tmp_path / "inbox") as daemon:
        paths = daemon.client.get("/v1/openapi.json")["paths"]

        def check(method, path, document):
            assert_fits(document, paths[path][method]["responses"]["200"]["content"]["application/json"]["schema"])

        for files in ([], FILES[:2]):
            for name, content in files:
                check("post", "/v1/batches", daemon.client.push(content, name))
            for name in ("checkpoint", "pause", "resume", "verify", "dismiss", "reload") if files else ():
                check("post", f"/v1/{name}", daemon.client.post(f"/v1/{name}"))
            eventually(lambda files=files: not files or daemon.client.get("/v1/changes")["changes"])
            for name in ("status", "settings", "batches", "sales", "products", "standings", "checkpoint", "changes"):
                check("get", f"/v1/{name}", daemon.client.get(f"/v1/{name}"))
        check("get", "/healthz", daemon.client.get("/healthz"))
        check("post", "/v1/retract", daemon.client.post("/v1/retract", delivery=1))
        check("post", "/v1/stop", daemon.client.post("/v1/stop"))


def test_suggestions_that_are_prepared_with_each_batch_are_those_of_a_fresh_look(tmp_path):
    miner = basketd.Miner(window="2d")
    with running(tmp_path, "--window", "2d") as daemon:
        for name, content in FILES[:4]:
            daemon.client.push(content, name)
            miner.add(content, name)
            served = daemon.client.suggest("Milk", "Bacon")["suggestions"]
            fresh = miner.suggest("Milk", "Bacon").to_pylist()
            assert [(row["item"], row["together"]) for row in served] == [(r["item"], r["together"]) for r in fresh]


def test_the_papers_ch_list():
    lines = b"A B C E:23:8 3 6 6\nB D F:20:2 6 12\nA C D E:30:4 15 5 6\n"
    lines += b"A C D E F:39:6 18 5 2 8\nA B E F:34:2 2 14 16\nA B C D E:26:6 1 9 2 8\n"
    (miner := basketd.Miner(batch_size=3, min_utility=30)).add(lines, "paper.txt")

    document = ask(miner.update(), Inspect(item=("A",))).document()

    rows = [tuple(row.values()) for row in document["ch_list"]]
    assert (document["twu"], rows) == (152, [(1, 1, 8, 6), (1, 3, 4, 6), (2, 4, 6, 2), (2, 5, 2, 14), (2, 6, 6, 8)])


def test_inspect_lists_a_checkpoints_parts(shop):
    shop.client.post("/v1/checkpoint")

    assert {"ndi", "chui", "history"} < set(shop.cli("inspect").stdout.split())


def test_thousands_of_supports_in_one_call(shop):
    rows = shop.client.top(limit="all")["itemsets"] * 20

    document = shop.client.post("/v1/support", {"itemsets": [row["items"] for row in rows] + [["no such item"]]})

    assert_fits(document, described(shop, "post", "/v1/support"))
    *counted, unknown = document["itemsets"]
    assert (unknown["unknown"], unknown["support"]) == (True, 0)
    assert len(rows) > 1000
    assert [(row["window_support"], row["utility"]) for row in counted] == [(r["support"], r["utility"]) for r in rows]


@pytest.mark.parametrize("body", [b"", b"[]", b'{"itemsets": 3}', b'{"itemsets": [[]]}', b"\xff", b"[" * 100_000])
def test_a_bad_body_is_a_400(shop, body):
    with pytest.raises(Refused) as refusal, shop.client.open("POST", "/v1/support", body=io.BytesIO(body)):
        pass

    assert refusal.value.status == 400


def test_mistakes_are_wrong_usage(shop):
    for words, message in (("top --limit many", "--limit"), ("support mlik", 'Did you mean "Milk"')):
        done = shop.cli(*words.split())
        assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_csv_keeps_its_notes_off_stdout(shop):
    done = shop.cli("top", "--min-size", 30, "--format", "csv")

    assert done.stdout == "items,names,support,utility,lift,one_basket\n"
    assert "Nothing passes the filters" in done.stderr


def test_rows_alone_come_with_their_dates_and_thresholds_on_stderr(shop):
    for words, format in ((["top"], "csv"), (["rules"], "spmf"), (["itemsets"], "csv")):
        _, dates, thresholds = shop.cli(*words).stdout.splitlines()[:3]
        said = shop.cli(*words, "--limit", 1, "--format", format).stderr
        assert f"Up to batch 8. {dates} {thresholds}" in said and "There are more rows" in said


def test_a_stale_answer_says_so_in_every_format(shop):
    shop.client.post("/v1/pause")
    try:
        assert shop.cli("top").stdout.startswith("STALE: ")
        assert "paused" in shop.cli("rules", "--format", "spmf").stderr
    finally:
        shop.client.post("/v1/resume")


def test_changes_are_filtered_and_paged(shop):
    eventually(lambda: shop.client.get("/v1/changes", limit=1)["changes"][-1:] and shop.client.get("/v1/changes"))
    page = shop.client.get("/v1/changes", after=0, limit=1, set="chui", with_="milk", min_size=2)

    (change,) = page["changes"]
    assert (page["last"], page["missed"], "ndis" in change) == (1, False, False)
    assert change["chui"]["entered"]["count"] > 0
    assert all("Milk" in row["names"] and len(row["names"]) > 1 for row in change["chui"]["entered"]["itemsets"])
    assert "entered  CHUIs" in shop.cli("changes", "--after", 0).stdout
    assert ",chui,entered," in shop.cli("changes", "--after", 0, "--format", "csv").stdout


@contextmanager
def following(daemon, **headers):
    with daemon.client.open("GET", "/v1/changes", {"follow": True, "limit": 0}, headers=headers) as response:
        assert response.getheader("Content-Type").startswith("text/event-stream")
        yield _events(response)


def entered(change):
    return [row["items"] for row in change["chui"]["entered"]["itemsets"]]


def test_a_follower_that_reconnects_misses_nothing_or_is_told(tmp_path):
    with running(tmp_path, "--min-utility", 1, "--keep-changes", 2) as daemon:
        with following(daemon) as events:
            assert next(events) == {"id": "0", "event": "ready", "data": "{}"}
            for number, item in enumerate("abc", 1):
                daemon.client.push(item.encode(), "one.txt")
                event = next(events)
                assert (event["id"], entered(json.loads(event["data"]))) == (str(number), [[item]])

        told = {"1": ["2", "3"], "0": ["missed", "2", "3"], "99": ["missed"], "3": []}
        for cursor, expected in told.items():
            with following(daemon, **{"Last-Event-ID": cursor}) as events:
                got = [next(events) for _ in range(len(expected) + 1)]
            assert [each.get("id", each["event"]) for each in got[:-1]] == expected
            assert (got[-1]["event"], got[-1]["id"]) == ("ready", "3")

        words = [*BASKETD, "changes", "--follow", "--limit", "1", "--format", "json", "--state", daemon.state]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as follower:
            try:
                assert entered(json.loads(follower.stdout.readline())) == [["c"]]
                daemon.stop()
                daemon.start()
                daemon.client.push(b"d", "one.txt")
                assert entered(json.loads(follower.stdout.readline())) == [["d"]]
            finally:
                follower.kill()


def test_an_endless_list_streams_and_blocks_nobody(tmp_path):
    with running(tmp_path, "--min-support", 2, "--search-memory", "32MiB") as daemon:
        daemon.client.push(DENSE, "dense.txt")
        words = [*BASKETD, "itemsets", "--set", "frequent", "--all", "--state", daemon.state]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
            assert [reader.stdout.readline() for _ in range(6)][-1].split() == [b"3", b"75.0%", b"i00"]
            assert daemon.client.get("/v1/rules")["total"] == 40 * 39
            reader.stdout.close()
            assert reader.stderr.read() == b""

        with pytest.raises(Refused, match="--max-size") as refusal:
            daemon.client.get("/v1/rules", redundant=True, all=True)
        assert refusal.value.status == 422 and "Traceback" not in daemon.log


def test_a_table_that_breaks_off_never_looks_complete(tmp_path):
    """The small sets come from the borders. The larger need the baskets, which are too many for the budget."""
    with running(tmp_path, "--min-support", 2, "--search-memory", "2MiB") as daemon:
        daemon.client.push(DENSE * 1000, "dense.txt")
        done = daemon.cli("itemsets", "--set", "frequent", "--all")
        assert done.returncode == 1 and "i39" in done.stdout and "The list is not complete" in done.stderr

    with running(tmp_path, "--min-support", 2) as daemon:
        words = [*BASKETD, "itemsets", "--set", "frequent", "--all", "--state", daemon.state]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
            reader.stdout.readline()
            daemon.kill()
            assert reader.communicate()[1].startswith(b"The answer is not complete")
        assert reader.returncode == 3


def test_the_command_that_finds_products(shop):
    rows = shop.cli("products", "--match", "CREAM double").stdout.splitlines()

    [found] = shop.client.products(match="double cream")["itemsets"]
    assert rows[-1].split()[:3] == [f"{found['window_support']:,}", f"{found['support']:,}", *found["items"]]
    assert rows[-1].endswith(f"Double cream · {found['groups'][0]}")
    assert "No product was found" in shop.cli("products", "--match", "unicorn").stdout
