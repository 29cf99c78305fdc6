import pytest

from tests.notify.receivers import Receiver


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def web(tmp_path):
    receiver = Receiver("web", tmp_path)
    yield receiver
    receiver.kill()


@pytest.fixture
def mail(tmp_path):
    receiver = Receiver("mail", tmp_path)
    receiver.url = f"mailto://{receiver.address}?from=shop@example.com&to=owner@example.com"
    yield receiver
    receiver.kill()
