"""Java's HttpClient and `curl --http2` offer an upgrade with every plain request. Its body still counts, whole."""

import json
import shutil
import socket
import subprocess
import time

import pytest

from tests.daemons import running
from tests.service.test_http import answer_on, connected

TOKEN = "0123456789abcdef-upgrade"
OFFER = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQAoAAAAAIAAAAA\r\n"
BODY = b"tea bun\n" * 3
JAVA = """
import java.net.URI;
import java.net.http.*;
import java.nio.file.Path;

public class Till {
    public static void main(String[] words) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(words[0])).header("Authorization", "Bearer " + words[1])
            .POST(HttpRequest.BodyPublishers.ofFile(Path.of(words[2]))).build();
        System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    (folder / "token").write_text(TOKEN)
    with running(folder, "--listen", "0", "--token-file", folder / "token") as daemon:
        daemon.url = f"http://{daemon.client.status()['listen']}/v1/batches?name=a.txt"
        yield daemon


def head(*headers):
    return ("POST /v1/batches?name=a.txt HTTP/1.1\r\n" + OFFER + "\r\n".join([*headers, "", ""])).encode()


SIZED = head(f"Content-Length: {len(BODY)}") + BODY
CHUNKED = head("Transfer-Encoding: chunked") + b"8\r\ntea bun\n\r\n" * 3 + b"0\r\n\r\n"


@pytest.mark.parametrize("piece", [1000, 7])
def test_each_request_of_a_kept_alive_connection_counts_whole(daemon, piece):
    with connected(daemon) as channel:
        for request in (SIZED, CHUNKED, SIZED.replace(OFFER.encode(), b""), SIZED):
            for start in range(0, len(request), piece):
                channel.sendall(request[start : start + piece])
                time.sleep(0.001)
            status, answer = answer_on(channel)
            assert (status, answer["baskets"]) == (200, 3)
        channel.sendall(f"GET /v1/status HTTP/1.1\r\n{OFFER}\r\n".encode())
        assert answer_on(channel)[1]["pid"] == daemon.process.pid


def test_pipelined_requests_each_count(daemon):
    with connected(daemon) as channel:
        channel.sendall(SIZED + CHUNKED + SIZED.replace(b"Connection: ", b"Connection: close, "))
        assert channel.makefile("rb").read().count(b'"baskets":3') == 3


def test_a_client_that_expects_100_is_told_to_continue(daemon):
    with connected(daemon) as channel:
        channel.sendall(head(f"Content-Length: {len(BODY)}", "Expect: 100-continue"))
        assert channel.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        channel.sendall(BODY)
        assert answer_on(channel)[1]["baskets"] == 3


@pytest.mark.parametrize("whole", [SIZED, CHUNKED], ids=["sized", "chunked"])
@pytest.mark.parametrize("missing", [1, 8, len(BODY)])
def test_a_body_that_is_cut_short_is_not_acknowledged_and_leaves_its_key_unused(daemon, whole, missing):
    keyed = whole.replace(b"Upgrade: h2c", b"Upgrade: h2c\r\nIdempotency-Key: %d-%d" % (len(whole), missing))
    with connected(daemon) as channel:
        channel.sendall(keyed[:-missing])
        channel.shutdown(socket.SHUT_WR)
        assert channel.recv(1000) == b""
    with connected(daemon) as channel:
        channel.sendall(keyed)
        answer = answer_on(channel)[1]
    assert (answer["duplicate"], answer["baskets"]) == (False, 3)


@pytest.mark.parametrize("client", ["curl", "java"])
def test_real_clients(daemon, tmp_path, client):
    if not shutil.which(client):
        pytest.skip(f"{client} is not installed")
    sales, source = tmp_path / "a.txt", tmp_path / "Till.java"
    sales.write_bytes(BODY * 50_000)  # large enough for curl to expect a 100
    source.write_text(JAVA)
    words = {
        "curl": ["-s", "--noproxy", "*", "--http2", "--oauth2-bearer", TOKEN, "--data-binary", f"@{sales}", daemon.url],
        "java": ["-Xmx128m", source, daemon.url, TOKEN, sales],
    }

    done = subprocess.run([client, *words[client]], capture_output=True, check=True, timeout=120)

    assert json.loads(done.stdout)["baskets"] == 150_000
