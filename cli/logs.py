"""The log of a long-running process: JSON lines, or text on a terminal. It never holds a secret."""

import logging
import re
import sys

import orjson

from cli.output import printable
from penchant import times
from penchant.config import Config
from penchant.tracing import request_id

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}
# Keys, tokens, and the password in an address.
_SECRETS = r"pk_[0-9a-f]{16,}|eyJ[\w-]+\.[\w-]+\.[\w-]*|(?<=:)[^:/@\s]+(?=@)"


class _Formatter(logging.Formatter):
    def __init__(self, config: Config) -> None:
        super().__init__()
        given = [re.escape(config.admin_key.get_secret_value())] if config.admin_key else []
        self._secrets = re.compile("|".join([*given, _SECRETS]))
        self._is_text = config.log_format == "text" if config.log_format else sys.stderr.isatty()

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": times.to_iso(int(record.created * 1000) * 1000),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "process": record.process,
            "request_id": request_id.get(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        shown = {name: self._safe(value) for name, value in fields.items() if value is not None}
        if not self._is_text:
            return orjson.dumps(shown).decode()
        trace = str(shown.pop("exception", "")).splitlines()
        head = [printable(shown.pop(name)) for name in ("time", "level", "message")]
        line = " ".join(head + [f"{name}={printable(value)}" for name, value in shown.items()])
        return "\n    ".join([line, *map(printable, trace)])

    def _safe(self, value: object) -> object:
        if isinstance(value, int | float):
            return value
        return self._secrets.sub("***", str(value)).encode(errors="backslashreplace").decode()


def set_up(config: Config) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(config))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.getLogger("alembic").setLevel(logging.WARNING)
    logging.captureWarnings(True)
