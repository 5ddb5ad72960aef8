"""What a block holds: one lock, several, or members of a pool."""

import copy
import math
import os
import socket
from collections.abc import Callable, Iterable
from time import monotonic
from typing import NoReturn, Self, TypedDict, Unpack

from ._arguments import Duration, as_json, millis, seconds, segment
from ._errors import LockLost
from ._lease import Lease
from ._session import Session, Steps, deadline_after, random_id
from ._views import Json


class Terms(TypedDict, total=False):
    wait: Duration | None
    """Without end unless given. 0 tries once."""
    ttl: Duration
    """The lease: how long the lock outlives a holder that dies. 30 s unless given."""
    owner: str
    """The label that others see. This host and process unless given."""
    priority: int
    """From -100 to 100. Higher waits ahead of lower."""
    sequence: int
    """Such as a pipeline's number. Raises `Outdated` if a higher one waits or was granted."""
    history: Duration
    """How long this name's events are kept from now on."""
    override_freeze: bool


def lock(
    session: Session,
    names: str | Iterable[str],
    *,
    shared: bool = False,
    slots: int | None = None,
    **terms: Unpack[Terms],
) -> "Claim":
    """Holds a lock, or all of several, for a block or for each call of a decorated function. It is not reentrant.

    `shared` lets other readers in, and `slots` so many holders. Entering raises `LockBusy` if the wait ends first.
    Leaving releases, and raises `LockLost` if the lock was lost meanwhile.
    """
    names = [names] if isinstance(names, str) else list(names)
    if not names or (slots is not None and len(names) > 1):
        raise ValueError("a lock needs a name, and with slots only one")
    paths = {name: f"/locks/{segment(name)}" for name in names}
    return Claim(session, paths, {"mode": "shared" if shared else None, "slots": slots}, **terms)


def pool(
    session: Session, name: str, *, permits: int | None = None, member: str | None = None, **terms: Unpack[Terms]
) -> "Claim":
    """Holds one member of a pool for a block, or so many `permits`, or that `member`. Otherwise it is like `lock`."""
    return Claim(session, {name: f"/pools/{segment(name)}/acquire"}, {"permits": permits, "member": member}, **terms)


class Claim:
    """Takes names one at a time, since a multi-lock request would lose its place when a connection is cut."""

    def __init__(
        self,
        session: Session,
        paths: dict[str, str],
        fields: Json,
        *,
        wait: Duration | None = None,
        ttl: Duration = 30,
        owner: str | None = None,
        priority: int | None = None,
        sequence: int | None = None,
        history: Duration | None = None,
        override_freeze: bool = False,
    ) -> None:
        self._session, self._paths, self._wait, self._ttl = session, paths, wait, seconds(ttl)
        self._fields = fields | {
            "owner": owner,
            "priority": priority,
            "sequence": sequence,
            "history": millis(history),
            "override_freeze": override_freeze or None,
        }
        # Bad arguments are refused now, before anything is sent.
        as_json(self._fields | {"ttl": millis(ttl)})
        self.token = ""
        self.leases: list[Lease] = []
        self.on_lost: Callable[[], None] | None = None

    def another(self) -> Self:
        """A lock object keeps its claim unused, and each entry takes a copy."""
        claim = copy.copy(self)
        claim._fields = self._fields | {"owner": self._fields["owner"] or f"{socket.gethostname()} pid {os.getpid()}"}
        return claim

    def is_inherited(self) -> bool:
        return any(lease.is_inherited() for lease in self.leases)

    def acquire(self) -> Steps[None]:
        deadline = deadline_after(self._wait)
        while not (yield from self._take_each(deadline)):
            if monotonic() >= deadline:
                raise self.loss()
            # No work has begun, so it is safe to start over.
            yield from self.release()

    def _take_each(self, deadline: float) -> Steps[bool]:
        self.token, self.leases = random_id(), []
        # Every caller takes names in this order, so none can deadlock.
        for name, path in sorted(self._paths.items()):
            lease = Lease(self._session, name, self.token, self._ttl, self._tell_of_loss)
            self.leases.append(lease)
            yield from lease.acquire(path, self._fields, deadline)
            if not self.time_left():
                return False
        return True

    def _tell_of_loss(self) -> None:
        if self.on_lost:
            self.on_lost()

    def release(self) -> Steps[None]:
        for lease in self.leases:
            lease.end()
        # What is lost or was never granted is not worth a long outage.
        until = monotonic() + (self._session.retry_for if self.time_left() else 0)
        for lease in reversed(self.leases):
            yield from lease.release(until)

    def time_left(self) -> float:
        return min((lease.time_left() for lease in self.leases), default=math.inf)

    def loss(self) -> LockLost:
        names = ", ".join(repr(lease.name) for lease in self.leases if not lease.time_left())
        if self.is_inherited():
            return LockLost(f"The lock {names} belongs to the process that this one was forked from")
        return LockLost(f"The lock {names} was lost: it was evicted, or could not be renewed in time")


def release_all(claims: list[Claim]) -> Steps[None]:
    for claim in claims:
        yield from claim.release()


def raise_if_lost(claims: list[Claim]) -> None:
    for claim in claims:
        if not claim.time_left():
            raise claim.loss()


class BaseHold:
    def __init__(self, claim: Claim) -> None:
        first = claim.leases[0]
        self.name: str = first.name
        """Of several names, the first in sorted order."""
        self.fence: int = first.grant["fence"]
        """Greater than that of every earlier grant of `name`."""
        self.fences: dict[str, int] = {lease.name: lease.grant["fence"] for lease in claim.leases}
        self.slot: int | None = first.grant.get("slot")
        self.members: list[str] = first.grant.get("members") or []
        self.token = claim.token
        """Keep it secret: it renews and releases the lock."""
        self._claim = claim

    def __reduce__(self) -> NoReturn:
        raise TypeError("A hold stays in the process that took it: pass on its fence, or the client")


def token_of(hold: BaseHold) -> str:
    """The service would take a forked child for the holder, so the child is refused here."""
    if hold._claim.is_inherited():
        raise hold._claim.loss()
    return hold.token
