"""One real daemon, spoken to over its socket and over TLS."""

import http.client
import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from basketd import limits
from basketd.api.addresses import socket_address
from basketd.api.client import Client, Refused
from basketd_daemon.http.connections import EVICTED_AFTER_SECONDS
from tests.daemons import basketd, eventually, running

TOKEN = "0123456789abcdef-first"
ODD_ITEM = 'a"b\\c'
CONTROL_ITEM = "x\x1b[2J\x07\x9b\u202e\ry"


def make_certificate(folder, name):
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "key.pem"]
    subprocess.run(["openssl", "req", "-x509", *key, *subject, "-out", folder / "cert.pem"], check=True)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http") / ("long-" * 25)  # too long for a socket's address
    folder.mkdir()
    (folder / "token").write_text(TOKEN + "\n")
    make_certificate(folder, "first")
    tcp = ["--listen", "0", "--token-file", folder / "token", "--tls-cert", folder / "cert.pem"]
    gauges = ["--gauge", "tea,milk", "--gauge", ODD_ITEM, "--gauge", "never-sold", "--gauge", CONTROL_ITEM]
    with running(folder, *tcp, "--tls-key", folder / "key.pem", *gauges, "--min-support", 1) as daemon:
        daemon.folder, daemon.url = folder, "https://" + daemon.client.status()["listen"]
        yield daemon


def connected(daemon):
    channel = socket.socket(socket.AF_UNIX)
    with socket_address(daemon.state) as address:
        channel.connect(address)
    channel.settimeout(20)
    return channel


def answer_on(channel):
    with closing(http.client.HTTPResponse(channel)) as response:
        response.begin()
        return response.status, json.loads(response.read())


def exchange(daemon, request):
    with connected(daemon) as channel:
        channel.sendall(request)
        return answer_on(channel)


def post(path, body, *headers):
    lines = [f"POST {path} HTTP/1.1", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def test_a_key_counts_once_and_no_key_counts_each_time(daemon):
    before = daemon.client.status()["baskets"]
    keyed = post("/v1/batches?name=a.txt&wait=true", b"a b:3:1 2\n", "Idempotency-Key: k")
    unkeyed = post("/v1/batches?name=a.txt&wait=true", b"a b:3:1 2\n")
    answers = [exchange(daemon, request)[1] for request in (keyed, keyed, unkeyed, unkeyed)]
    assert [answer["duplicate"] for answer in answers] == [False, True, False, False]
    assert exchange(daemon, post("/v1/batches?name=a.txt", b"c:1:1\n", "Idempotency-Key: k"))[0] == 409
    status = daemon.client.status()
    assert (status["baskets"], status["seq"], status["stale"]) == (before + 3, answers[-1]["seq"], False)


@pytest.mark.parametrize(
    ("request_", "status", "complaint"),
    [
        (post("/v1/batches?name=x.txt", b"c:1:1\nd e:3:1\n"), 422, "x.txt line 2"),
        (post("/v1/batches?name=%ff%0a.txt", b"d e:3:1\n"), 422, "line 1"),
        (post("/v1/batches?wiat=true", b""), 400, "no parameter 'wiat'"),
        (post("/v1/batches", b"--x\r\n\r\na\r\n--x--", "Content-Type: multipart/form-data"), 400, "--data-binary"),
        (post("/v1/batches?wait=perhaps", b""), 400, "true or false"),
        (post("/v1/batches?name=x.txt&replace=99999", b"a:1:1\n"), 404, "99999"),
        (b"POST /v1/batches HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n", 413, "larger than"),
        (b"GET /v2/status HTTP/1.1\r\n\r\n", 404, "/v1/status"),
        (b"DELETE /v1/status HTTP/1.1\r\n\r\n", 405, "takes GET"),
        (post("/v1/batches?name=x.txt", b"a:1:1\n") + b"b:1:1\n", 400, "longer than its Content-Length"),
        (post("/v1/batches?name=x.txt", b"a:1:1\n", "Connection: close") + b"b:1:1\n", 400, "longer than"),
        (b"POST /v1/batches?name=x.txt HTTP/1.0\r\n\r\n", 400, "length is not given"),
        (b"CONNECT /v1/status HTTP/1.1\r\n\r\n", 400, "not a proxy"),
        (b"hello\r\n\r\n", 400, "not a valid HTTP request"),
        (b"GET /v1/status HTTP/1.1\r\nCookie: " + b"x" * limits.HEADER_BYTES, 431, "headers"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_refusal_is_json_and_changes_nothing(daemon, request_, status, complaint):
    before = daemon.client.status()["accepted_seq"]
    code, answer = exchange(daemon, request_)
    assert code == status
    assert complaint in answer["error"]
    assert daemon.client.status()["accepted_seq"] == before


def test_a_body_too_large_for_memory_arrives_whole_and_leaves_nothing_behind(daemon):
    comment = b"#" + b"x" * 1022 + b"\n"
    body = b"first:1:1\n" + comment * (limits.UPLOADS_IN_MEMORY_BYTES // 4 // 1000) + b"last:1:1\n"
    assert daemon.client.push(body, "large.txt")["baskets"] == 2
    for path in [*daemon.state.iterdir(), *Path(f"/proc/{daemon.process.pid}/fd").iterdir()]:
        with suppress(FileNotFoundError):
            assert path.stat().st_size != len(body)


def test_an_upload_that_breaks_off_counts_nothing_and_blocks_nobody(daemon):
    before = daemon.client.status()["baskets"]
    with connected(daemon) as slow:
        slow.sendall(post("/v1/batches?name=a.txt", b"a:1:1\n" * 10)[:-12])
        daemon.client.push(b"b:1:1\n", "b.txt")
    daemon.client.push(b"b:1:1\n", "b.txt")
    assert daemon.client.status()["baskets"] == before + 2
    assert "Traceback" not in daemon.log


def test_past_the_limit_a_connection_gets_429_until_a_stalled_one_can_make_room(daemon):
    def fill_up():
        """Gives the idle connections, if they were all made before the first counted as stalled."""
        stack.close()
        began, idle = time.monotonic(), [stack.enter_context(connected(daemon)) for _ in range(limits.CONNECTIONS)]
        for channel in idle:
            channel.sendall(b"GET /v1/sta")
        status = exchange(daemon, b"GET /v1/status HTTP/1.1\r\n\r\n")[0]
        assert status == 429 or time.monotonic() - began >= EVICTED_AFTER_SECONDS
        return status == 429 and idle

    with ExitStack() as stack:
        idle = eventually(fill_up)
        assert daemon.client.status()["pid"] == daemon.process.pid  # the client tries again
        assert answer_on(idle[0])[0] == 408


def test_many_clients_at_once(daemon):
    before = daemon.client.status()["baskets"]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: daemon.client.push(b"a b:3:1 2\n", "a.txt"), range(80)))
    assert len({answer["seq"] for answer in answers}) == 80
    assert daemon.client.status()["baskets"] == before + 80


def test_metrics_hold_the_daemons_figures_and_each_gauge(daemon):
    daemon.client.push(f"tea milk:3.5:1 2.5\ntea:1:1\n{ODD_ITEM}:4:4\n".encode(), "gauges.txt")
    with daemon.client.open("GET", "/metrics") as response:
        text = response.read().decode()
    assert text.replace("\n", "").isprintable()
    families = text_string_to_metric_families(text)
    values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    status = daemon.client.status()
    assert (values["basketd_seq",], values["basketd_baskets_total",]) == (status["seq"], status["baskets"])
    assert values["basketd_itemsets", "ndis"] == status["counts"]["ndis"] > 0
    assert values["basketd_itemset_support", "tea,milk"] == 1
    assert values["basketd_itemset_window_utility", "tea,milk"] == 3.5
    assert values["basketd_itemset_window_utility", ODD_ITEM] == 4
    assert values["basketd_itemset_unknown", "never-sold"] == 1
    assert values["basketd_itemset_unknown", r"x\x1b[2J\x07\x9b\u202e\ry"] == 1


def test_check_fails_on_a_pause_a_rejection_and_silence(daemon):
    def problems(**parameters):
        return list(daemon.client.get("/v1/status", **parameters)["problems"])

    daemon.client.post("/v1/dismiss")
    assert daemon.cli("status", "--check").stdout.startswith("OK: ")
    assert daemon.cli("pause").returncode == 0
    assert daemon.client.push(b"a:1:1\n", "a.txt")["stale"]
    assert problems() == ["stale"]
    assert daemon.cli("resume").returncode == 0
    eventually(lambda: not problems())
    daemon.drop("bad.txt", b"a b:1:1\n")
    assert eventually(problems) == ["rejections"]
    check = daemon.cli("status", "--check")
    assert (check.returncode, check.stdout[:32]) == (1, "PROBLEM: 1 delivery was rejected")
    assert daemon.client.get("/healthz")["ok"]
    assert exchange(daemon, b"GET /healthz?strict=true HTTP/1.1\r\n\r\n")[0] == 503
    daemon.client.post("/v1/dismiss")
    assert eventually(lambda: problems(expect_every="1s")) == ["silence"]
    daemon.client.push(b"", "heartbeat.txt")
    assert problems(expect_every="1h") == []


def test_push_takes_files_and_pipes_and_goes_on_past_a_bad_one(daemon, tmp_path):
    for name, content in {"good.txt": "a:1:1\nb:1:1\n", "bad\x1b[2J.txt": "a b:1:1\n"}.items():
        (tmp_path / name).write_text(content)
    words = ["push", "bad\x1b[2J.txt", "missing.txt", "good.txt", "good.txt", "-"]
    done = daemon.cli(*words, cwd=tmp_path, input="c:1:1\n")
    assert done.returncode == 1
    outcomes = [line.split(" in ")[0].split(" (")[0] for line in done.stdout.splitlines() if line[0] != " "]
    assert outcomes == ["good.txt: 2 baskets", "good.txt: already counted", "-: 1 basket"]
    assert "bad\\x1b[2J.txt line 1" in done.stderr
    assert "missing.txt cannot be read" in done.stderr
    assert "\x1b" not in done.stderr + daemon.log
    daemon.drop("good.txt", b"a:1:1\nb:1:1\n")
    before = daemon.client.status()["baskets"]
    eventually((daemon.inbox / "done" / "good.txt").exists)
    assert daemon.client.status()["baskets"] == before


def test_push_replace_swaps_a_delivery(daemon, tmp_path):
    wrong = daemon.client.push(b"wrong:1:1\n" * 3, "wrong.txt")
    before = daemon.client.status()
    (tmp_path / "right.txt").write_text("right:1:1\n")
    assert daemon.cli("push", tmp_path / "right.txt", "--replace", wrong["delivery"]).returncode == 0
    after = eventually(lambda: (status := daemon.client.status())["generation"] > before["generation"] and status)
    assert after["baskets"] == before["baskets"] - 2


def test_status_reads_as_text_and_imports_nothing_heavy(daemon):
    done = daemon.cli("status", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert f"up to batch {daemon.client.status()['seq']}" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "pyarrow", "sqlalchemy", "starlette"}


@pytest.mark.parametrize("override", [{"replace": "kept.txt"}, {"backfill": True}])
def test_tcp_cannot_erase_or_override(daemon, monkeypatch, override):
    monkeypatch.setenv("SSL_CERT_FILE", str(daemon.folder / "cert.pem"))
    till = Client(daemon.url, token=(daemon.folder / "token").read_text().strip())
    till.push(b"a:1:1\n" * 3, "kept.txt")
    before = till.status()

    with pytest.raises(Refused, match="not served over TCP") as refused:
        till.push(b"b:1:1\n", "other.txt", **override)

    assert refused.value.status == 403
    assert [till.status()[name] for name in ("accepted_seq", "baskets")] == [before["seq"], before["baskets"]]


def test_tcp_needs_the_token_and_follows_a_renewed_token_and_certificate(daemon, monkeypatch):
    def refusal(token, path="/v1/pause"):
        with pytest.raises(Refused) as refused:
            Client(daemon.url, token=token).post(path)
        return refused.value.status

    assert basketd("status", "--state", daemon.url).returncode == 3  # the certificate is not trusted
    monkeypatch.setenv("SSL_CERT_FILE", str(daemon.folder / "cert.pem"))
    assert Client(daemon.url, token=TOKEN).push(b"a:1:1\n", "a.txt")["baskets"] == 1
    assert [refusal(None), refusal("wrong"), refusal(None, "/nowhere"), refusal(TOKEN)] == [401, 401, 401, 403]

    (daemon.folder / "token").write_text("0123456789abcdef-second")
    make_certificate(daemon.folder, "second")
    daemon.client.post("/v1/reload")
    assert refusal(TOKEN) == 401
    monkeypatch.setenv("BASKETD_TOKEN_FILE", str(daemon.folder / "token"))
    assert Client(daemon.url).status()["pid"] == daemon.process.pid
    assert "0123456789abcdef" not in daemon.log + json.dumps(daemon.client.get("/v1/settings"))


def test_the_state_is_closed_to_other_users(daemon):
    assert {path.stat().st_mode & 0o007 for path in [daemon.state, *daemon.state.iterdir()]} == {0}
    assert (daemon.state / "basketd.sock").stat().st_mode & 0o777 == 0o660


def test_a_second_daemon_is_refused_and_the_first_goes_on(daemon):
    second = daemon.cli("run")
    assert second.returncode == 1
    assert str(daemon.state) in second.stderr
    assert daemon.client.status()["pid"] == daemon.process.pid
