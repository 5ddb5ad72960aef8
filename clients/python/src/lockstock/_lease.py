"""One lock's life: waiting for it, renewing it and releasing it."""

import math
import os
from collections.abc import Callable
from time import monotonic

from ._answers import log
from ._arguments import millis, segment
from ._connections import Lane
from ._errors import LockBusy, LockLost, LockstockError, Unavailable, Unsupported
from ._session import Answer, Background, Pause, Request, Session, Steps, patience_until
from ._shapes import fits
from ._views import Json
from ._waiters import BRIEF_POLL, Waiter

# The part of a lease that is relied on. The rest allows for a slow clock, and for the work to stop.
TRUSTED = 0.9
# A renewal is also how an eviction is noticed, so even a long lease is renewed this often.
LONGEST_INTERVAL = 5.0


class Lease:
    def __init__(self, session: Session, name: str, token: str, ttl: float, on_lost: Callable[[], None]) -> None:
        self.name = name
        self.grant: Json = {}
        self._session, self._token, self._ttl, self._on_lost = session, token, ttl, on_lost
        self._path = f"/locks/{segment(name)}"
        self._process = os.getpid()
        self._sure_until = -math.inf
        self._is_lost = self._has_ended = False
        # Whether an acquire is still unanswered, and whether one has asked to wait.
        self._is_asking = self._may_have_place = False
        self._stop_renewing: Callable[[], object] = lambda: None

    def is_inherited(self) -> bool:
        """Whether this is a fork's copy of a lease, which only the parent holds, renews and releases."""
        return os.getpid() != self._process

    def time_left(self) -> float:
        """For how long the lock is sure to be held. Once it is 0 it stays 0."""
        if self.is_inherited():
            return 0
        if self._has_ended and not self._is_lost:
            return math.inf
        left = self._sure_until - monotonic()
        if left <= 0:
            self._is_lost = True
        return 0 if self._is_lost else left

    def acquire(self, path: str, fields: Json, deadline: float) -> Steps[None]:
        """Returns once the lock has been granted. By then it may already be lost."""
        answer = yield from self._wait(path, fields, deadline)
        self.grant = answer.body
        self._session.has_answered = True
        if monotonic() - answer.sent_at > self._ttl / 10:
            # The lease began at some unknown moment of the wait.
            try:
                answer = yield from self._session.insist(lambda: self._renewal(patience_until(deadline)), deadline)
            except LockLost:
                return
        self._trust(answer)
        self._stop_renewing = yield Background(self._keep_renewing())

    def end(self) -> None:
        """The work is over, so the lease no longer has to last."""
        self.time_left()
        self._has_ended = True
        if not self.is_inherited():
            self._stop_renewing()

    def release(self, until: float) -> Steps[None]:
        if self.is_inherited():
            return
        try:
            if self.grant:
                yield from self._release({"fence": self.grant["fence"], "all": True}, until)
            elif self._is_asking or self._may_have_place:
                yield from self._leave_queue()
        except LockLost:
            # A lease that ran out during a slow release had outlasted the work.
            if monotonic() < self._sure_until:
                self._lose()
        except LockstockError as error:
            log.warning("Could not release %r, which will run out by itself: %s", self.name, error)

    def _wait(self, path: str, fields: Json, deadline: float) -> Steps[Answer]:
        """Asks again and again with one token, which resumes at the place that was kept."""
        # A waiter that dies costs the others about what a holder that dies does.
        keep_place = min(max(self._ttl, 10), 60) if self._session.keeps_places else None

        def next_try() -> Request:
            wait = BRIEF_POLL if is_in_doubt else waiter.next_poll()
            self._may_have_place |= wait > 0
            times = {"ttl": millis(self._ttl), "wait": millis(wait), "keep_place": millis(keep_place) if wait else None}
            return Request(
                "POST",
                path,
                fields | times,
                {"Lock-Token": self._token},
                shape=self._grant_shape(),
                names=[self.name],
                wait=wait,
                patience=patience_until(deadline - wait),
                lane=Lane.WAITING,
            )

        with Waiter(deadline) as waiter:
            while True:
                # Even a wait without end gives up on an address that has never answered. A brief try finds that out.
                is_in_doubt = deadline == math.inf and not self._session.has_answered
                self._is_asking = True
                try:
                    return (yield from self._session.insist(next_try, None if is_in_doubt else deadline))
                except LockstockError as error:
                    self._is_asking = isinstance(error, Unavailable)
                    if isinstance(error, Unsupported) and keep_place:
                        # RedLock has no queue to keep a place in.
                        keep_place, self._session.keeps_places = None, False
                    elif not _is_worth_asking_again(error, deadline):
                        raise
                self._session.has_answered = True
                yield from waiter.rest()

    def _keep_renewing(self) -> Steps[None]:
        interval = min(self._ttl / 3, LONGEST_INTERVAL)
        pause = min(interval, self.time_left() / 3)
        while True:
            yield Pause(pause)
            if self._has_ended or not self.time_left():
                return
            try:
                answer = yield from self._session.try_once(self._renewal(interval))
            except LockLost:
                # A renewal that the release overtook shows no loss.
                if not self._has_ended:
                    self._lose()
                return
            except LockstockError as error:
                log.info("Could not renew %r, and will try again: %s", self.name, error)
                pause = interval / 10
            else:
                if self.time_left():
                    self._trust(answer)
                pause = max(0, answer.sent_at + interval - monotonic())

    def _renewal(self, patience: float) -> Request:
        fields = {"fence": self.grant["fence"], "ttl": millis(self._ttl)}
        shape = self._grant_shape() | {"fence": self.grant["fence"]}
        return Request(
            "POST",
            f"{self._path}/renew",
            fields,
            {"Lock-Token": self._token},
            shape=shape,
            names=[self.name],
            patience=patience,
            lane=Lane.HOLDING,
        )

    def _grant_shape(self) -> Json:
        return {
            "name": self.name,
            "token": self._token,
            "fence": int,
            "ttl_ms": int,
            "slot": int | None,
            "members": lambda members: members is None or fits(members, [str]),
        }

    def _trust(self, answer: Answer) -> None:
        """Counts from when the request was sent, since the service started counting no earlier."""
        self._sure_until = answer.sent_at + min(answer.body["ttl_ms"] / 1000, self._ttl) * TRUSTED

    def _lose(self) -> None:
        self._is_lost = True
        self._on_lost()

    def _leave_queue(self) -> Steps[None]:
        """Gives up the place, or a grant whose answer never came. Its fence is unknown, but the token is ours alone."""
        try:
            yield from self._release({}, until=0)
        except LockLost:
            if self._is_asking:
                # The release may have overtaken the acquire that it was to undo.
                yield Pause(0.25)
                yield from self._release({}, until=0)

    def _release(self, fields: Json, until: float) -> Steps[Json]:
        request = Request(
            "POST",
            f"{self._path}/release",
            fields,
            {"Lock-Token": self._token},
            shape={"name": self.name, "count": int},
            names=[self.name],
            patience=patience_until(until),
            lane=Lane.HOLDING if self.grant else Lane.WAITING,
        )
        return self._session.change(request, until=until)


def _is_worth_asking_again(refusal: LockstockError, deadline: float) -> bool:
    # Only a delayed copy of an earlier try can have superseded this one.
    return refusal.code == "superseded" or (isinstance(refusal, LockBusy) and monotonic() < deadline)
