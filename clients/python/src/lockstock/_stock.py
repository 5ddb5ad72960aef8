"""Sales, carts, refunds and movements."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import TypedDict, Unpack

from ._locks import BaseHold
from ._session import ANSWER_TIME, LONGEST_POLL, Duration, Request, Session, Steps, millis, segment
from ._views import Json, Movement, Reservation, Stock


class Change(TypedDict, total=False):
    key: str | None
    """Such as an order number. Calls with one key have one effect within the service's idempotency window."""
    reference: str | None
    reason: str | None


def stock(session: Session, sku: str) -> Steps[Stock]:
    return Stock.read((yield from session.get(f"/stock/{segment(sku)}")))


def set_stock(
    session: Session,
    sku: str,
    quantity: int,
    *,
    per_buyer: int | None = None,
    counted_at: datetime | None = None,
    allow_shortfall: bool = False,
    if_version: int | None = None,
    under: BaseHold | None = None,
    **change: Unpack[Change],
) -> Steps[Stock]:
    """Creates or overwrites a SKU. With `counted_at`, the changes since then are added to the count."""
    if counted_at and not counted_at.tzinfo:
        raise ValueError("counted_at needs a time zone")
    fields = {
        "quantity": _count(quantity),
        "per_buyer": per_buyer,
        "counted_at": counted_at and counted_at.isoformat(),
        "allow_shortfall": allow_shortfall or None,
    }
    request = Request("PUT", f"/stock/{segment(sku)}", fields, _if_match(if_version))
    return Stock.read((yield from _send(session, request, under, **change)))


def decrement(
    session: Session,
    sku: str,
    amount: int = 1,
    *,
    buyer: str | None = None,
    under: BaseHold | None = None,
    **change: Unpack[Change],
) -> Steps[Stock]:
    """Sells, or raises `InsufficientStock`. With `under`, it raises `LockLost` unless that hold still stands."""
    request = Request("POST", f"/stock/{segment(sku)}/decrement", {"amount": _count(amount), "buyer": buyer})
    return Stock.read((yield from _send(session, request, under, **change)))


def increment(
    session: Session,
    sku: str,
    amount: int = 1,
    *,
    buyer: str | None = None,
    under: BaseHold | None = None,
    **change: Unpack[Change],
) -> Steps[Stock]:
    request = Request("POST", f"/stock/{segment(sku)}/increment", {"amount": _count(amount), "buyer": buyer})
    return Stock.read((yield from _send(session, request, under, **change)))


def adjust(
    session: Session,
    changes: Mapping[str, int],
    *,
    allow_shortfall: bool = False,
    under: BaseHold | None = None,
    **change: Unpack[Change],
) -> Steps[list[Stock]]:
    """Adds a signed number to each SKU, all or none: a delivery, a breakage or a transfer."""
    fields = {"items": _lines(changes, "change"), "allow_shortfall": allow_shortfall or None}
    answer = yield from _send(session, Request("POST", "/stock-adjustments", fields), under, **change)
    return [Stock.read(item) for item in answer["items"]]


def reserve(
    session: Session,
    items: Mapping[str, int],
    *,
    ttl: Duration | None = None,
    buyer: str | None = None,
    commit: bool = False,
    **change: Unpack[Change],
) -> Steps[Reservation]:
    """Holds a basket, all or none, or with `commit` sells it at once."""
    fields = {"items": _lines(items), "ttl": millis(ttl), "buyer": buyer, "commit": commit or None}
    return Reservation.read((yield from _send(session, Request("POST", "/reservations", fields), **change)))


def set_cart(
    session: Session,
    id: str,
    items: Mapping[str, int],
    *,
    ttl: Duration | None = None,
    buyer: str | None = None,
    if_version: int | None = None,
    **change: Unpack[Change],
) -> Steps[Reservation]:
    """Replaces the lines of the reservation with your own `id`, and starts its `ttl` again."""
    fields = {"items": _lines(items), "ttl": millis(ttl), "buyer": buyer}
    request = Request("PUT", f"/reservations/{segment(id)}", fields, _if_match(if_version))
    return Reservation.read((yield from _send(session, request, **change)))


def reservation(session: Session, id: str) -> Steps[Reservation]:
    return Reservation.read((yield from session.get(f"/reservations/{segment(id)}")))


def renew_reservation(session: Session, id: str, ttl: Duration) -> Steps[Reservation]:
    request = Request("POST", f"/reservations/{segment(id)}/renew", {"ttl": millis(ttl)})
    return Reservation.read((yield from session.insist(lambda: request)).body)


def commit(
    session: Session, id: str, items: Mapping[str, int] | None = None, *, late: bool = False, **change: Unpack[Change]
) -> Steps[Reservation]:
    """Sells a reservation, or only these `items` of it. With `late`, also an expired one whose units are available."""
    fields = {"items": _lines(items), "late": late or None}
    request = Request("POST", f"/reservations/{segment(id)}/commit", fields)
    return Reservation.read((yield from _send(session, request, **change)))


def cancel(session: Session, id: str, **change: Unpack[Change]) -> Steps[Reservation]:
    return Reservation.read((yield from _send(session, Request("DELETE", f"/reservations/{segment(id)}"), **change)))


def refund(
    session: Session, id: str, refund: str, items: Mapping[str, int] | None = None, **change: Unpack[Change]
) -> Steps[Reservation]:
    """Returns these `items` of a committed reservation, or all that is left. Each `refund` id counts once."""
    request = Request("POST", f"/reservations/{segment(id)}/refund", {"refund": refund, "items": _lines(items)})
    return Reservation.read((yield from _send(session, request, **change)))


class Feed:
    """A reader's place among the movements."""

    def __init__(self, session: Session, after: int | None, sku: str | None, follow: bool) -> None:
        self._session, self._follow = session, follow
        self._query = {"after": after, "sku": sku, "limit": 1000}
        self._waits = False

    def next_page(self) -> Steps[list[Movement]]:
        """Empty only at the end, which a follower never reaches."""
        while True:
            page = yield from self._poll() if self._waits else self._session.get("/movements", self._query)
            self._query["after"] = page["next_after"] or self._query["after"]
            self._waits = self._follow
            if page["items"] or not self._follow:
                return [Movement.read(item) for item in page["items"]]

    def _poll(self) -> Steps[Json]:
        query = self._query | {"wait": millis(LONGEST_POLL)}
        request = Request("GET", "/movements", query, timeout=LONGEST_POLL + ANSWER_TIME)
        return (yield from self._session.insist(lambda: request, until=math.inf)).body


def _send(
    session: Session,
    request: Request,
    under: BaseHold | None = None,
    *,
    key: str | None = None,
    reference: str | None = None,
    reason: str | None = None,
) -> Steps[Json]:
    request.fields.update(reference=reference, reason=reason)
    if under:
        request.fields["lock"], request.headers["Lock-Token"] = under.name, under.token
    return session.change(request, key)


def _count(number: int) -> int:
    """The service would read a missing count as 1."""
    if number is None or not math.isfinite(number):
        raise ValueError(f"{number!r} cannot be a count")
    return number


def _lines(counts: Mapping[str, int] | None, field: str = "amount") -> list[Json] | None:
    return None if counts is None else [{"sku": sku, field: _count(count)} for sku, count in counts.items()]


def _if_match(version: int | None) -> dict[str, str | None]:
    return {"If-Match": None if version is None else f'"{version}"'}
