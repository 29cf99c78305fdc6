"""A webhook receiver and a mail server on loopback, each a process of its own, so that a test can kill it."""

import email
import email.policy
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOST = "127.0.0.1"


class Receiver:
    """Keeps its port and its record of what it has received when it is killed and started again."""

    def __init__(self, kind, folder):
        self.kind = kind
        self.record = folder / f"{kind}.jsonl"
        self.record.touch()
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        self.start()

    def start(self):
        words = [sys.executable, __file__, self.kind, str(self.port), self.record]
        self.process = subprocess.Popen(words, stdout=subprocess.PIPE)
        with self.process.stdout:
            assert self.process.stdout.readline() == b"ready\n"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def received(self):
        return [json.loads(line) for line in self.record.read_text().split("\n")[:-1]]

    def posted(self, path):
        return [each["json"] for each in self.received() if each["path"].startswith(path)]

    def mails(self):
        return [email.message_from_string(each["mail"], policy=email.policy.default) for each in self.received()]


def note(**fields):
    with Path(sys.argv[3]).open("a") as record:
        record.write(json.dumps(fields) + "\n")


class Hook(BaseHTTPRequestHandler):
    """The path says how to behave."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = {"/moved": 302, "/broken": 500}.get("/" + self.path.split("/")[1], 200)
        if self.path == "/picky" and b"poison" in body:
            status = 422
        if status == 200:
            note(path=self.path, headers=dict(self.headers), json=json.loads(body))
        if self.path == "/hanging":
            threading.Event().wait()
        self.send_response(status)
        self.send_header("Location", "/")
        self.end_headers()
        self.wfile.write(self.path.encode())

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox:
    async def handle_DATA(self, server, session, envelope):
        note(to=envelope.rcpt_tos, mail=envelope.content.decode())
        return "250 OK"


if __name__ == "__main__":
    if sys.argv[1] == "mail":
        from aiosmtpd.controller import Controller

        Controller(Mailbox(), hostname=HOST, port=int(sys.argv[2]), server_hostname="localhost").start()
        serve = threading.Event().wait
    else:
        serve = ThreadingHTTPServer((HOST, int(sys.argv[2])), Hook).serve_forever
    print("ready", flush=True)
    serve()
