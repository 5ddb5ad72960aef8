"""One error for each answer that a caller acts on."""

from ._views import Json, Shortage


class LockstockError(Exception):
    """`problem` is the service's whole answer, or empty if it gave none."""

    def __init__(self, message: str, problem: Json | None = None) -> None:
        super().__init__(message)
        self.problem = problem or {}
        self.code: str | None = self.problem.get("code")


class Unavailable(LockstockError):
    """The service or its store stayed away. Nothing was changed."""


class OutcomeUnknown(LockstockError):
    """The change may have been applied. Repeat it with this `key`."""

    key: str


class ServerTooOld(LockstockError):
    """The service is older than this client."""


class InvalidRequest(LockstockError):
    """The message names the field at fault."""


class AccessDenied(LockstockError):
    """The API key is missing or wrong, or does not allow this."""


class NotFound(LockstockError):
    """There is no such SKU, reservation, latch or pool."""


class Unsupported(LockstockError):
    """This needs a queue, which RedLock lacks."""


class IdempotencyMismatch(LockstockError):
    """This key or refund was used before, with other arguments."""


class LockBusy(LockstockError):
    """The lock was not granted within the wait."""


class Frozen(LockBusy):
    """A freeze outlasted the wait."""


class LockLost(LockstockError):
    """The hold was evicted, or its lease may have ended. Somebody else may have the lock."""


class Evicted(LockstockError):
    """An admin removed this waiter from the queue."""


class Outdated(LockstockError):
    """A higher `sequence` waits, or was granted."""

    @property
    def latest(self) -> int:
        return int(self.problem["latest"])


class NoSuchMember(LockstockError):
    """The pool lacks that member, or has fewer than were asked for."""


class InsufficientStock(LockstockError):
    """Too few units are available."""

    @property
    def short(self) -> list[Shortage]:
        """Every line that falls short."""
        return [Shortage.read(line) for line in self.problem["short"]]


class BuyerLimit(LockstockError):
    """The buyer would pass the SKU's cap."""


class BelowReserved(LockstockError):
    """The quantity would fall below what is reserved."""


class AlreadySettled(LockstockError):
    """The reservation was committed or cancelled before."""


class ReservationExpired(LockstockError):
    """The reservation ran out. A commit with `late=True` may still sell it."""


class OverRefund(LockstockError):
    """More would be refunded than was sold."""


class VersionMismatch(LockstockError):
    """It has changed since that version was read."""


class HistoryGone(LockstockError):
    """Movements that this needs are no longer kept."""


_BY_CODE: dict[str, type[LockstockError]] = {
    "already_settled": AlreadySettled,
    "below_reserved": BelowReserved,
    "buyer_limit": BuyerLimit,
    "evicted": Evicted,
    "forbidden": AccessDenied,
    "frozen": Frozen,
    "history_gone": HistoryGone,
    "idempotency_mismatch": IdempotencyMismatch,
    "insufficient_stock": InsufficientStock,
    "invalid_request": InvalidRequest,
    "lock_busy": LockBusy,
    "no_such_member": NoSuchMember,
    "not_held": LockLost,
    "outcome_unknown": OutcomeUnknown,
    "outdated": Outdated,
    "over_refund": OverRefund,
    "overloaded": Unavailable,
    "request_timeout": Unavailable,
    "reservation_expired": ReservationExpired,
    "shutting_down": Unavailable,
    "store_halted": Unavailable,
    "store_unavailable": Unavailable,
    "unauthenticated": AccessDenied,
    "unknown_latch": NotFound,
    "unknown_pool": NotFound,
    "unknown_reservation": NotFound,
    "unknown_sku": NotFound,
    "unsupported": Unsupported,
    "version_mismatch": VersionMismatch,
}


def error_for(problem: Json) -> LockstockError:
    code, detail = problem["code"], problem["detail"]
    if code in ("not_found", "method_not_allowed"):
        return ServerTooOld(f"The service seems older than this client: upgrade it. It said: {detail}", problem)
    return _BY_CODE.get(code, LockstockError)(detail, problem)
