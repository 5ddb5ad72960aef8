"""Puts arguments as the service takes them. One that cannot be sent raises `ValueError`."""

import json
import math
import re
from datetime import datetime, timedelta
from typing import TypeAlias
from urllib.parse import quote

import httpx

from ._views import Json

Duration: TypeAlias = float | timedelta


def address(url: str) -> httpx.URL:
    """The error does not repeat the URL, which may have a password in it."""
    try:
        parsed = httpx.URL(url.strip())
        # This is how a name lookup encodes a host, and it refuses an empty or overlong label.
        host = parsed.raw_host.decode().encode("idna")
        if (
            parsed.scheme in ("http", "https")
            and parsed.host
            and re.fullmatch(rb"[\w.:-]+", host)
            and (parsed.port is None or 0 < parsed.port < 65536)
            and not re.search(r"[?#\s]", url.strip())
        ):
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise ValueError("url must be http:// or https://, a host, and at most a port and a path")


def as_json(fields: Json) -> bytes:
    for name, value in fields.items():
        try:
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} cannot be sent: {error}") from None
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()


def segment(name: str) -> str:
    """A name as part of a path, where `.` and `..` would lead to another route."""
    if not isinstance(name, str) or name in ("", ".", "..") or re.search("[\ud800-\udfff]", name):
        raise ValueError(f"{name!r} cannot be a name")
    return quote(name, safe="")


def header_text(what: str, text: str) -> str:
    if not isinstance(text, str) or not re.fullmatch("[!-~]([ -~]*[!-~])?", text):
        raise ValueError(f"{what} must be printable ASCII, with no space at either end")
    return text


def seconds(duration: Duration) -> float:
    length = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not length >= 0:
        raise ValueError(f"{duration!r} cannot be a duration")
    return length


def millis(duration: Duration | None) -> str | None:
    if duration == math.inf:
        raise ValueError("only a wait can be without end")
    return None if duration is None else f"{round(seconds(duration) * 1000)}ms"


def instant(name: str, moment: datetime | None) -> str | None:
    if moment and not moment.tzinfo:
        raise ValueError(f"{name} needs a time zone")
    return moment.isoformat() if moment else None
