"""Each kind of target, the file that names them, and the outbox. No daemon is needed."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from basketd.errors import BadSetting, BasketdError
from basketd_cli.notifying import configuration, outbox, targets
from basketd_cli.notifying.messages import Event, compose
from basketd_cli.notifying.outbox import Outbox
from basketd_cli.notifying.sending import keep_sending
from basketd_cli.notifying.targets import NotSent, target_at
from tests.daemons import basketd, eventually

ROOT = Path(__file__).parents[2]
SECRET = "hunter2-s3cret"
ODD_NAME = "Tea\r\nBcc: x@example.com @everyone <!channel> <b>*new*</b> [a](b) $(touch x) `id` =?utf-8?q?x=0Ay?= é"


def message(title, id=None):
    return compose(id or title, Event.OPENED, "Shop", title, title)


def test_a_name_stays_text_in_a_mail(mail):
    target_at(mail.url).send(message(ODD_NAME, "id-1"))
    [received] = mail.mails()
    spelled = ODD_NAME.replace("\r\n", r"\r\n")
    assert (received["Subject"], received["Bcc"]) == (f"Shop: {spelled}", None)
    assert received.get_content_type() == "text/plain"
    assert received.get_content().splitlines() == [spelled, "", "id: id-1"]
    assert mail.received()[0]["to"] == ["owner@example.com"]


@pytest.mark.parametrize(
    "url", ["http://{}/hook", "ntfy://{}/topic?mode=private&image=no", "mmost://{}/token?image=no"]
)
def test_a_name_is_no_markup_in_a_chat(web, url):
    target_at(url.format(web.address)).send(message(ODD_NAME, "id-1"))
    sent = json.dumps(web.posted("/"), ensure_ascii=False).replace("\\", "")
    assert "＠everyone ＜!channel>" in sent and "id-1" in sent
    assert not re.search(r"@everyone|<[!b/]|\*new|\]\(|`", sent)


def test_an_ordinary_name_is_not_changed_for_a_chat():
    plain = message("M&M's 2 @ 1.50 <5% fat, bag_large [red] 3 * 200 g")
    assert plain.for_chat() == plain


def test_a_command_gets_a_name_as_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sent = message(ODD_NAME, "id-1")
    target_at(["sh", "-c", 'cat > input; printf %s "$BASKETD_TITLE" > title']).send(sent)
    assert json.loads(Path("input").read_text())["text"] == sent.text
    assert Path("title").read_text() == sent.title
    assert {path.name for path in tmp_path.iterdir()} == {"input", "title"}


def test_a_target_that_never_answers_is_given_up(web, monkeypatch):
    monkeypatch.setattr(targets, "ANSWER_SECONDS", 0.2)
    for address, cause in ((["sleep", "600"], "still running"), (f"http://{web.address}/hanging", "TimeoutError")):
        with pytest.raises(NotSent, match=cause):
            target_at(address).send(message("a"))


def test_a_test_says_how_each_target_did_and_shows_no_secret(tmp_path, web, mail):
    (file := tmp_path / "notify.toml").write_text(f"""[targets]
        hook = "http://me:{SECRET}@{web.address}/hook"
        mail = "{mail.url}"
        moved = "http://{web.address}/moved/{SECRET}"
        broken = "json://me:{SECRET}@{web.address}/broken/{SECRET}"
        failing = ["sh", "-c", "echo {SECRET}; exit 3"]
    """)
    done = basketd("notify", file, "--test", "--format", "json")
    answer = json.loads(done.stdout)
    errors = {each["name"]: each["error"] for each in answer["targets"]}
    assert done.returncode == 1
    assert (errors["hook"], errors["mail"]) == (None, None)
    assert "302" in errors["moved"] and "500" in errors["broken"] and "status 3" in errors["failing"]
    assert SECRET not in done.stdout + done.stderr
    [headers] = [each["headers"] for each in web.received()]
    assert headers["Idempotency-Key"] == answer["id"]
    assert base64.b64decode(headers["Authorization"].split()[1]).decode() == f"me:{SECRET}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no target"),
        (f'a = "json://{SECRET}@127.0.0.1"', "Is it a target"),
        (f"[targets]\na = json://{SECRET}@127.0.0.1", "not valid TOML"),
        (f'[targets]\na = "nonsense://{SECRET}@127.0.0.1"', "Apprise does not know"),
        (f'[targets]\na = "http://127.0.0.1:{SECRET}/"', "write it like"),
        (f'[targets]\na = "true {SECRET}"', "or a command"),
        (f'[targets]\na = ["/missing", "{SECRET}"]', "no program"),
        ('[targets]\na = ["true"]\ndigest = "07:30"', "Move it above"),
        ('digest = "25:00"\n[targets]\na = ["true"]', "07:30"),
    ],
)
def test_a_mistake_in_the_file_is_named_without_its_secret(tmp_path, caplog, text, cause):
    (file := tmp_path / "notify.toml").write_text(text)
    with pytest.raises(BadSetting, match=cause) as refused:
        configuration.load(file)
    assert SECRET not in str(refused.value) + caplog.text


def test_without_apprise_a_webhook_works_and_a_service_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert isinstance(target_at("http://127.0.0.1/hook"), targets.Webhook)
    with pytest.raises(ValueError, match=re.escape("basketd[notify]")):
        target_at("json://127.0.0.1")


def test_the_shipped_file_is_valid_with_its_examples(tmp_path):
    text = re.sub(r"^#(?=\w)", "", (ROOT / "systemd" / "notify.toml").read_text(), flags=re.MULTILINE)
    (file := tmp_path / "notify.toml").write_text(text[: text.index("# A command")])
    settings, named = configuration.load(file)
    assert (str(settings.digest), list(named)) == ("07:30:00", ["erp"])


def test_a_message_that_is_objected_to_holds_up_no_other(tmp_path, web):
    queues = Outbox(tmp_path / "outbox", ["hook"])
    queues.add([message("poison"), message("b"), message("c")])
    target = target_at(f"http://{web.address}/picky")
    threading.Thread(target=keep_sending, args=("hook", target, queues), daemon=True).start()
    eventually(lambda: queues.backlogs() == {"hook": 1})
    assert [each["id"] for each in web.posted("/picky")] == ["b", "c"]
    queues.note_sent("hook", message("poison"))


def test_the_outbox_is_bounded_exclusive_and_outlives_a_failing_disk(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "WAITING_MESSAGES", 2)
    queues = Outbox(tmp_path, ["a"])
    with pytest.raises(BasketdError, match="Another `basketd notify`"):
        Outbox(tmp_path, ["a"])
    (tmp_path / outbox.FILE_NAME).mkdir()
    queues.add([message("1"), message("2"), message("3")], cursor=3)
    assert [each.id for each in queues.wait_for_messages("a")] == ["2", "3"]
    assert "cannot be written" in caplog.text and "will not get: Shop: 1" in caplog.text
    (tmp_path / outbox.FILE_NAME).rmdir()
    queues.save()
    assert json.loads((tmp_path / outbox.FILE_NAME).read_text())["progress"]["cursor"] == 3


@pytest.mark.skipif(not (shutil.which("promtool") or os.environ.get("CI")), reason="promtool is not installed")
def test_promtool_accepts_the_rules_and_they_fire_as_meant():
    rules = ROOT / "prometheus" / "basketd.rules.yml"
    for words in (["check", "rules", rules], ["test", "rules", Path(__file__).with_name("rules_test.yml")]):
        done = subprocess.run(["promtool", *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
