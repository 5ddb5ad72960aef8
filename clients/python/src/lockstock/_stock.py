"""Sales, carts and refunds."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import TypedDict, Unpack

from ._arguments import Duration, instant, millis, segment
from ._locks import BaseHold, token_of
from ._session import Request, Session, Steps
from ._shapes import all_of
from ._views import Json, Reservation, Stock


class Change(TypedDict, total=False):
    key: str | None
    """Such as an order number. Calls with one key have one effect within the service's idempotency window."""
    reference: str | None
    reason: str | None


def stock(session: Session, sku: str) -> Steps[Stock]:
    return Stock.read((yield from session.get(_of_sku("GET", sku))))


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
    fields = {
        "quantity": _count(quantity),
        "per_buyer": per_buyer,
        "counted_at": instant("counted_at", counted_at),
        "allow_shortfall": allow_shortfall or None,
    }
    request = replace(_of_sku("PUT", sku, "", fields), headers=_if_match(if_version))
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
    request = _of_sku("POST", sku, "/decrement", {"amount": _count(amount), "buyer": buyer})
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
    request = _of_sku("POST", sku, "/increment", {"amount": _count(amount), "buyer": buyer})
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
    skus = _skus(changes)
    shape = {"items": all_of([Stock], lambda items: {item["sku"] for item in items} == skus)}
    request = Request("POST", "/stock-adjustments", fields, shape=shape, names=skus)
    answer = yield from _send(session, request, under, **change)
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
    skus = _skus(items)
    # The id is not known yet. A repeat may show fewer lines, if only a part has been sold since.
    shape = all_of(Reservation, {"items": all_of(len, [{"sku": lambda sku: sku in skus}])})
    request = Request("POST", "/reservations", fields, shape=shape, names=skus)
    return Reservation.read((yield from _send(session, request, **change)))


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
    request = replace(_of_reservation("PUT", id, "", fields), headers=_if_match(if_version), names=_skus(items))
    return Reservation.read((yield from _send(session, request, **change)))


def reservation(session: Session, id: str) -> Steps[Reservation]:
    return Reservation.read((yield from session.get(_of_reservation("GET", id))))


def renew_reservation(session: Session, id: str, ttl: Duration, **change: Unpack[Change]) -> Steps[Reservation]:
    request = _of_reservation("POST", id, "/renew", {"ttl": millis(ttl)})
    return Reservation.read((yield from _send(session, request, **change)))


def commit(
    session: Session,
    id: str,
    items: Mapping[str, int] | None = None,
    *,
    late: bool = False,
    if_version: int | None = None,
    **change: Unpack[Change],
) -> Steps[Reservation]:
    """Sells a reservation, or only these `items` of it. With `late`, also an expired one whose units are available.

    Give the `version` that was paid for as `if_version`: a cart that was edited since raises `VersionMismatch`.
    """
    fields = {"items": _lines(items), "late": late or None}
    request = replace(_of_reservation("POST", id, "/commit", fields), headers=_if_match(if_version))
    return Reservation.read((yield from _send(session, request, **change)))


def cancel(session: Session, id: str, **change: Unpack[Change]) -> Steps[Reservation]:
    return Reservation.read((yield from _send(session, _of_reservation("DELETE", id), **change)))


def refund(
    session: Session,
    id: str,
    refund: str,
    items: Mapping[str, int] | None = None,
    *,
    restock: bool = True,
    **change: Unpack[Change],
) -> Steps[Reservation]:
    """Returns these `items` of a committed reservation, or all that is left. Each `refund` id counts once.

    With `restock=False`, as for damaged goods, no units go back on sale.
    """
    fields = {"refund": refund, "items": _lines(items), "restock": None if restock else False}
    request = _of_reservation("POST", id, "/refund", fields)
    return Reservation.read((yield from _send(session, request, **change)))


def _of_sku(method: str, sku: str, action: str = "", fields: Json | None = None) -> Request:
    shape = all_of(Stock, {"sku": sku})
    return Request(method, f"/stock/{segment(sku)}{action}", fields or {}, shape=shape, names=[sku])


def _of_reservation(method: str, id: str, action: str = "", fields: Json | None = None) -> Request:
    return Request(method, f"/reservations/{segment(id)}{action}", fields or {}, shape=all_of(Reservation, {"id": id}))


def _skus(counts: Mapping[str, int]) -> set[str]:
    """The service reads a number as its digits."""
    return {str(sku) for sku in counts}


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
        request.fields["lock"], request.headers["Lock-Token"] = under.name, token_of(under)
        request = replace(request, names=[*request.names, under.name])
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
