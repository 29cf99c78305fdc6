"""The log: one line an event, on stderr."""

import logging
import os
import sys
from datetime import UTC, datetime

from basketd.output.inert import inert
from basketd.output.text import dumps

SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _Lines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {level}{inert(record.message)}"


class _JournalLines(logging.Formatter):
    """The journal has its own clock, and reads a leading <N> as the priority."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"<{SYSLOG_PRIORITY.get(record.levelno, 6)}>{inert(record.message)}"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat()
        return dumps({"time": time, "level": record.levelname.lower(), "message": super().format(record)})


def log_to_stderr(as_json: bool = False) -> None:
    stream = os.fstat(sys.stderr.fileno())
    handler = logging.StreamHandler()
    to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    handler.setFormatter(_JsonLines() if as_json else _JournalLines() if to_journal else _Lines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    for ours in ("basketd", "basketd_daemon", "basketd_store"):
        logging.getLogger(ours).setLevel(logging.INFO)
    logging.getLogger("uvicorn").setLevel(logging.ERROR)  # it warns of each bad request, so a client could fill the log
