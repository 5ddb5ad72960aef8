"""What a response means, or the failure that took its place."""

import logging
import os
from collections.abc import Collection

import httpx

from ._errors import LockstockError, OutcomeUnknown, Unavailable, error_for
from ._shapes import fits
from ._views import Json, Shortage

log = logging.getLogger("lockstock")


def read(host: str, shape: object, names: Collection[str], got: httpx.Response | Exception) -> Json | LockstockError:
    """A success must fit `shape`, and a refusal must be about one of `names`. Any other counts as a lost reply."""
    if isinstance(got, Exception):
        was_not_sent = isinstance(got, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
        return (Unavailable if was_not_sent else OutcomeUnknown)(f"No answer from {host}: {_cause(got)}")
    try:
        body = got.json()
    except (ValueError, RecursionError):
        return _foreign(host, got.status_code)
    if got.is_success:
        if isinstance(body, dict) and fits(body, shape):
            for warning in body["warnings"] if fits(body, {"warnings": [str]}) else []:
                log.warning("%s", warning)
            return body
    elif not fits(body, {"code": str, "detail": str}):
        return _foreign(host, got.status_code)
    elif _is_whole(body) and _is_about(body, names):
        return error_for(body)
    return OutcomeUnknown(f"The answer from {host} ({got.status_code}) is incomplete, or is for another request")


def _foreign(host: str, status: int) -> LockstockError:
    may_pass = status in (204, 408, 429, 500, 502, 503, 504)
    return (OutcomeUnknown if may_pass else LockstockError)(f"The answer from {host} ({status}) is not Lockstock's")


def _is_whole(problem: Json) -> bool:
    if problem["code"] == "insufficient_stock":
        return fits(problem, {"short": [Shortage]}) and problem["short"] != []
    return problem["code"] != "outdated" or fits(problem, {"latest": int})


def _is_about(problem: Json, names: Collection[str]) -> bool:
    named = [problem.get("sku")]
    named += [problem[part].get("name") for part in ("lock", "latch") if isinstance(problem.get(part), dict)]
    if problem["code"] == "insufficient_stock":
        named += [line["sku"] for line in problem["short"]]
    return not names or all(name in names for name in named if isinstance(name, str))


def _cause(error: BaseException) -> str:
    """The async library hides why a connection failed, some exceptions down."""
    inner: BaseException | None = error
    while inner and isinstance(error, httpx.ConnectError):
        if isinstance(inner, ConnectionError) and inner.errno:
            return os.strerror(inner.errno)
        if isinstance(inner, OSError) and inner.errno:
            return str(inner)
        inner = inner.exceptions[0] if isinstance(inner, BaseExceptionGroup) else inner.__cause__ or inner.__context__
    return repr(error)
