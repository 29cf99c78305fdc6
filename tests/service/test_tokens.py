"""Named tokens over TCP."""

import json
import os

import pytest

from basketd.api.client import Client, Refused
from basketd.errors import BadSetting
from basketd_daemon.http.routes import ENDPOINTS
from basketd_daemon.tokens import Bearer, Right, Tokens
from tests.daemons import basketd, running

SECRET = "0123456789abcdef"
LINES = f"""# tills
front till deliver {SECRET}-front
back deliver {SECRET}-back
#{SECRET}-revoked

office read {SECRET}-office
{SECRET}-shared
"""
SALE = b"receipt,time,item\n1,2024-03-01 09:00,tea\n1,2024-03-01 09:00,bun\n"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens")
    (folder / "tokens").write_text(LINES, newline="\r\n", encoding="utf-8-sig")
    with running(folder, "--listen", "0", "--token-file", folder / "tokens") as daemon:
        daemon.url = "http://" + daemon.client.status()["listen"]
        yield daemon


def status_of(daemon, who, method, path, **parameters):
    try:
        with Client(daemon.url, token=f"{SECRET}-{who}").open(method, path, parameters):
            return 200
    except Refused as refusal:
        return refusal.status


def test_each_token_may_do_only_its_part(daemon):
    for each in ENDPOINTS:
        if not each.takes_delivery:
            assert status_of(daemon, "back", each.method, each.path) == 403, each.path
        if each.method != "GET" and each.path != "/v1/support":
            assert status_of(daemon, "office", each.method, each.path) == 403, each.path
    reading = [status_of(daemon, who, "GET", "/metrics") for who in ("office", "shared", "revoked", "")]
    assert reading == [200, 200, 401, 401]
    assert status_of(daemon, "shared", "POST", "/v1/batches", till="any") == 200
    assert status_of(daemon, "back", "POST", "/v1/batches", till="front till") == 403


def test_a_delivering_token_names_its_till(daemon, tmp_path):
    (sale := tmp_path / "sale.csv").write_bytes(SALE)
    environment = os.environ | {"BASKETD_TOKEN_FILE": str(tmp_path / "token")}
    for who in ("front", "back", "back"):
        (tmp_path / "token").write_text(f"{SECRET}-{who}\n")
        done = basketd("push", sale, "--state", daemon.url, env=environment)
        assert done.returncode == 0, done.stderr
    assert daemon.client.support("tea", "bun")["support"] == 2
    assert daemon.client.support("tea", "bun", till="front till")["support"] == 1

    (tmp_path / "token").write_text(LINES)
    mistaken = basketd("status", "--state", daemon.url, env=environment)
    assert "one word" in mistaken.stderr
    shown = json.dumps([daemon.client.get(f"/v1/{path}") for path in ("batches", "status", "settings")], default=str)
    assert "front till at 127.0.0.1" in shown
    assert SECRET not in shown + daemon.log + mistaken.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "is empty"),
        (f"till {SECRET}", "line 1 must hold one word, or three"),
        (f"# a\ntill write {SECRET}", "line 2 must hold"),
        (f"{SECRET} deliver till", "16 ASCII characters"),
        (f"a deliver {SECRET}\nb read {SECRET}", "line 2 has the token of an earlier line"),
    ],
)
def test_a_mistake_is_named_by_its_line_alone(tmp_path, text, cause):
    (tmp_path / "tokens").write_text(text)
    with pytest.raises(BadSetting, match=cause) as refused:
        Tokens(tmp_path / "tokens")
    assert SECRET not in str(refused.value)


def test_a_token_that_is_commented_out_opens_nothing_and_a_till_may_have_two(tmp_path):
    (file := tmp_path / "tokens").write_text(f"#{SECRET}\n")
    assert [Tokens(file).bearer_of(token.encode()) for token in (SECRET, f"#{SECRET}")] == [None, None]
    file.write_text(f"a deliver {SECRET}1\na deliver {SECRET}2\n")
    assert {Tokens(file).bearer_of(f"{SECRET}{n}".encode()) for n in "12"} == {Bearer("a", Right.DELIVER)}


def test_a_delivering_token_may_repeat_a_receipt_that_has_no_till_but_not_change_it(daemon, tmp_path):
    rows = "Receipt,Timestamp,SKU\n1,2024-05-13 09:00,{}\n2,2024-05-13 10:00,rye\n"
    daemon.client.push(rows.format("egg").encode(), "old.csv")
    (tmp_path / "back").write_text(f"{SECRET}-back\n")

    def push_as_till(item):
        (sale := tmp_path / "sale.csv").write_text(rows.format(item))
        environment = os.environ | {"BASKETD_TOKEN_FILE": str(tmp_path / "back")}
        return basketd("push", sale, "--state", daemon.url, env=environment)

    assert "changes only its own receipts" in push_as_till("gum").stderr
    assert push_as_till("egg").returncode == 0
    assert daemon.client.support("egg")["support"] == 1
