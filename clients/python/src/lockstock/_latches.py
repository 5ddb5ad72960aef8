"""Latches, which open when they have been counted down to zero."""

from time import monotonic

from ._errors import LockstockError
from ._session import ANSWER_TIME, Duration, Request, Session, Steps, deadline_after, millis, next_poll, segment


def create_latch(session: Session, name: str, count: int, *, ttl: Duration | None = None) -> Steps[None]:
    """Does nothing if the latch exists, closed and with this count."""
    yield from session.change(Request("PUT", f"/latches/{segment(name)}", {"count": count, "ttl": millis(ttl)}))


def count_down(session: Session, name: str, *, party: str | None = None) -> Steps[int]:
    """Returns how many remain. Each `party` counts once, so a job that runs again does no harm."""
    latch = yield from session.change(Request("POST", f"/latches/{segment(name)}/count-down", {"party": party}))
    return int(latch["remaining"])


def wait_for_latch(session: Session, name: str, *, wait: Duration | None = None) -> Steps[bool]:
    """Whether the latch opened in time."""
    path, deadline = f"/latches/{segment(name)}", deadline_after(wait)

    def next_try() -> Request:
        poll = next_poll(deadline)
        return Request("GET", f"{path}/wait", {"timeout": millis(poll)}, timeout=poll + ANSWER_TIME)

    # Even a wait without end gives up on an address that does not answer at the start.
    if (yield from session.get(path))["open"]:
        return True
    while monotonic() < deadline:
        try:
            yield from session.insist(next_try, deadline)
            return True
        except LockstockError as error:
            if error.code != "latch_closed":
                raise
    return False
