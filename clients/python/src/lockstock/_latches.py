"""Latches, which open when they have been counted down to zero."""

from dataclasses import replace
from time import monotonic

from ._arguments import Duration, millis, segment
from ._connections import Lane
from ._errors import LockstockError
from ._session import Request, Session, Steps, deadline_after, patience_until
from ._views import Json
from ._waiters import Waiter


def create_latch(
    session: Session, name: str, count: int, *, ttl: Duration | None = None, key: str | None = None
) -> Steps[None]:
    """Does nothing if the latch exists, closed and with this count."""
    yield from session.change(_request("PUT", name, "", {"count": count, "ttl": millis(ttl)}), key)


def count_down(session: Session, name: str, *, party: str | None = None, key: str | None = None) -> Steps[int]:
    """Returns how many remain. Each `party` counts once, so a job that runs again does no harm."""
    latch = yield from session.change(_request("POST", name, "/count-down", {"party": party}), key)
    return int(latch["remaining"])


def wait_for_latch(session: Session, name: str, *, wait: Duration | None = None) -> Steps[bool]:
    """Whether the latch opened in time."""
    deadline = deadline_after(wait)

    def next_try() -> Request:
        poll = waiter.next_poll()
        request = _request("GET", name, "/wait", {"timeout": millis(poll)})
        shape = {"name": name, "open": True}
        return replace(request, shape=shape, wait=poll, patience=patience_until(deadline - poll), lane=Lane.WAITING)

    look = replace(_request("GET", name, "", {}), patience=patience_until(deadline), lane=Lane.WAITING)
    # Even a wait without end gives up on an address that does not answer at the start.
    if (yield from session.get(look, min(deadline, monotonic() + session.retry_for)))["open"]:
        return True
    if monotonic() >= deadline:
        return False
    with Waiter(deadline) as waiter:
        while True:
            try:
                yield from session.insist(next_try, deadline)
                return True
            except LockstockError as error:
                if error.code != "latch_closed":
                    raise
            if monotonic() >= deadline:
                return False
            yield from waiter.rest()


def _request(method: str, name: str, action: str, fields: Json) -> Request:
    shape = {"name": name, "remaining": int, "open": bool}
    return Request(method, f"/latches/{segment(name)}{action}", fields, shape=shape, names=[name])
