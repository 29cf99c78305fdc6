"""The log: one line an event, on stderr."""

import logging
import os
import sys

from basketd.output.inert import inert

SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _Lines(logging.Formatter):
    """The journal has its own clock, and reads a leading <N> as the priority."""

    def __init__(self, to_journal: bool) -> None:
        super().__init__()
        self._to_journal = to_journal

    def formatMessage(self, record: logging.LogRecord) -> str:
        message = inert(record.message)
        if self._to_journal:
            return f"<{SYSLOG_PRIORITY.get(record.levelno, 6)}>{message}"
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {level}{message}"


def log_to_stderr() -> None:
    stream = os.fstat(sys.stderr.fileno())
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    for ours in ("basketd", "basketd_daemon", "basketd_store"):
        logging.getLogger(ours).setLevel(logging.INFO)
    logging.getLogger("uvicorn").setLevel(logging.ERROR)  # it warns of each bad request, so a client could fill the log
