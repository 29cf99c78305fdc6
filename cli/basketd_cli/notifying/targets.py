"""Where messages go: a webhook, a command, or a service that Apprise knows. No error here repeats an address."""

import base64
import http.client
import logging
import os
import re
import shutil
import signal
import subprocess
import urllib.error
import urllib.request
from typing import Protocol
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from basketd_cli.notifying.messages import Event, Message

ANSWER_SECONDS = 30
REFUSED_AS_WRITTEN = (400, 413, 422)
SHORTEST_SECRET = 4


class NotSent(Exception):
    """The target did not take a message. The text is the cause, and is fit for a log."""


class NotWanted(NotSent):
    """The target works, but objects to this message. It may well take the next."""


class Target(Protocol):
    def send(self, message: Message) -> None:
        """Returns once the target has the message. Raises NotSent."""


def target_at(address: object) -> Target:
    """Raises ValueError with advice."""
    if isinstance(address, list) and address and all(isinstance(word, str) for word in address):
        return Command(address)
    if not isinstance(address, str) or "://" not in address:
        raise ValueError('give a URL in quotes, or a command like ["/usr/local/bin/page", "--loud"]')
    return Webhook(address) if address.lower().startswith(("http://", "https://")) else Service(address)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST would become a GET, which succeeds without the message."""

    def redirect_request(self, *_: object) -> None:
        return None


class Webhook:
    """Gets each message as JSON, in a POST. A user and password in the URL are sent as basic authentication."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            is_valid = parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", url)
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError("write it like https://example.com/hook, with %20 for a space")
        credentials, _, host = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=host).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "basketd"}
        if credentials:
            self._headers["Authorization"] = "Basic " + base64.b64encode(unquote_to_bytes(credentials)).decode()
        self._opener = urllib.request.build_opener(_NoRedirects)

    def send(self, message: Message) -> None:
        headers = self._headers | {"Idempotency-Key": message.id}
        request = urllib.request.Request(self._url, message.for_chat().as_json(), headers)
        try:
            self._opener.open(request, timeout=ANSWER_SECONDS).close()
        except urllib.error.HTTPError as error:
            error.close()
            failure = NotWanted if error.code in REFUSED_AS_WRITTEN else NotSent
            raise failure(f"it answered with status {error.code}") from None
        except urllib.error.URLError as error:
            raise NotSent(f"it cannot be reached: {error.reason}") from None
        except (OSError, http.client.HTTPException) as error:
            raise NotSent(f"it gave no proper answer ({type(error).__name__})") from None


class Command:
    """Is run without a shell, and gets the message as JSON on its input and in its environment, never as arguments."""

    def __init__(self, words: list[str]) -> None:
        if shutil.which(words[0]) is None:
            raise ValueError("its first word is no program that can be run. Give the program's whole path")
        self._words = words

    def send(self, message: Message) -> None:
        fields = {f"BASKETD_{name.upper()}": getattr(message, name) for name in ("id", "event", "title", "text")}
        try:
            with subprocess.Popen(
                self._words,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=None if message.event is Event.TEST else subprocess.DEVNULL,  # it may print its secrets
                env=os.environ | fields,
                process_group=0,
            ) as process:
                try:
                    process.communicate(message.as_json() + b"\n", timeout=ANSWER_SECONDS)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    raise NotSent(f"it was still running after {ANSWER_SECONDS} s") from None
        except OSError as error:
            raise NotSent(f"it cannot be run: {error.strerror}") from None
        if process.returncode:
            failure = NotWanted if process.returncode == os.EX_DATAERR else NotSent
            raise failure(f"it exited with status {process.returncode}")


class Service:
    """Mail, ntfy, Slack and the like, through Apprise. The message's id ends its text."""

    def __init__(self, url: str) -> None:
        try:
            import apprise
        except ImportError:
            raise ValueError("it needs Apprise. Install it with: pip install 'basketd[notify]'") from None
        logging.getLogger("apprise").propagate = False  # its lines may quote the URL
        service = apprise.Apprise.instantiate(url)
        if service is None:
            raise ValueError("Apprise does not know this kind of URL, or a part of it is missing")
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # a service may refuse a long text for ever
            service.overflow_mode = apprise.OverflowMode.SPLIT
        self._apprise = apprise.Apprise(service)
        self._is_mail = url.lower().startswith("mailto")
        parts = {part for each in re.split(r"[/:@?&=,]", url.partition("://")[2]) for part in (each, unquote(each))}
        self._secrets = sorted((part for part in parts if len(part) >= SHORTEST_SECRET), key=len, reverse=True)

    def send(self, message: Message) -> None:
        words = message if self._is_mail else message.for_chat()
        complaints: list[str] = []
        is_sent = self._apprise.notify(
            title=words.title,
            body=f"{words.text}\n\nid: {message.id}",
            body_format="text",
            notify_type={Event.OPENED: "warning", Event.DOWN: "failure"}.get(message.event, "info"),
            log_callback=lambda entry, _: complaints.append(entry.message),
            log_level=logging.WARNING,
        )
        if not is_sent:
            raise NotSent(self._without_secrets(complaints[0].rstrip(".")) if complaints else "Apprise gave no cause")

    def _without_secrets(self, text: str) -> str:
        """Any part of a URL may be its secret, such as the name of an ntfy topic."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text
