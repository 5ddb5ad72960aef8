"""Reads that can take several requests: many SKUs, the whole stock, and the movements."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TypedDict

from ._arguments import instant, millis, segment
from ._connections import Lane
from ._session import Request, Session, Steps
from ._shapes import all_of, fits
from ._views import Json, Movement, Stock
from ._waiters import Waiter

MOST_SKUS = 100
# Common proxies refuse a request line of more than 8 KB.
LONGEST_QUERY = 7000


def stocks(session: Session, skus: Iterable[str]) -> Steps[list[Stock]]:
    """Those of these SKUs that exist, in the order asked."""
    if isinstance(skus, str):
        raise TypeError("skus must be a list of names")
    asked = list(skus)
    found: dict[str, Stock] = {}
    for batch in list(_batches(dict.fromkeys(asked))):
        page = yield from session.get(_request_for(batch))
        found |= {item["sku"]: Stock.read(item) for item in page["items"]}
    return [found[sku] for sku in asked if sku in found]


def _batches(skus: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    length = 0
    for sku in skus:
        size = len(f"&sku={segment(sku)}")
        if batch and (len(batch) == MOST_SKUS or length + size > LONGEST_QUERY):
            yield batch
            batch, length = [], 0
        batch.append(sku)
        length += size
    if batch:
        yield batch


def _request_for(skus: list[str]) -> Request:
    def accounts_for_each(page: Json) -> bool:
        missing = page.get("missing", [])
        return fits(missing, [str]) and {*missing, *(item["sku"] for item in page["items"])} == set(skus)

    return Request("GET", "/stock", {"sku": skus}, shape=all_of({"items": [Stock]}, accounts_for_each))


class Listing:
    """A reader's place among the SKUs."""

    def __init__(self, session: Session, prefix: str | None, max_available: int | None) -> None:
        self._session, self._prefix, self._max_available = session, prefix or "", max_available
        self._cursor: str | None = None
        self._has_more = True

    def next_page(self) -> Steps[list[Stock]]:
        """Empty only at the end."""
        item = all_of(Stock, {"sku": lambda sku: sku.startswith(self._prefix)})
        shape = all_of({"items": [item], "next_cursor": str | None}, lambda page: "next_cursor" in page)
        while self._has_more:
            query = {"prefix": self._prefix or None, "cursor": self._cursor, "limit": 1000}
            query["max_available"] = self._max_available
            page = yield from self._session.get(Request("GET", "/stock", query, shape=shape))
            self._cursor = page["next_cursor"]
            self._has_more = self._cursor is not None
            if page["items"]:
                return [Stock.read(item) for item in page["items"]]
        return []


def newest_movement_id(session: Session) -> Steps[int]:
    """Pass it as `after` to get only the movements from now on. It is 0 while there are none."""
    query, shape = {"newest_first": True, "limit": 1}, {"items": [Movement], "next_after": int}
    page = yield from session.get(Request("GET", "/movements", query, shape=shape))
    return int(page["next_after"])


class Filter(TypedDict, total=False):
    sku: str | None
    reservation: str | None
    type: str | None
    since: datetime | None
    until: datetime | None


class Feed:
    """A reader's place among the movements."""

    def __init__(self, session: Session, after: int | None, follow: bool, only: Filter) -> None:
        self._session, self._after, self._sku, self._follow = session, after, only.get("sku"), follow
        since, until = instant("since", only.get("since")), instant("until", only.get("until"))
        self._filter = {**only, "since": since, "until": until}
        self._waits = False

    def next_page(self) -> Steps[list[Movement]]:
        """Empty only at the end, which a follower never reaches."""
        with Waiter(math.inf) as waiter:
            while True:
                request = self._request(waiter.next_poll() if self._waits else 0)
                page = yield from self._session.get(request, math.inf if self._waits else None)
                self._after = page["next_after"] or self._after
                self._waits = self._follow
                if page["items"] or not (self._follow or page["has_more"]):
                    return [Movement.read(item) for item in page["items"]]
                if not page["has_more"]:
                    yield from waiter.rest()

    def _request(self, wait: float) -> Request:
        query = {**self._filter, "after": self._after, "limit": 1000, "wait": millis(wait or None)}
        item = all_of(Movement, {"sku": str if self._sku is None else self._sku})
        shape = {"items": [item], "next_after": int, "has_more": bool}
        return Request("GET", "/movements", query, shape=shape, wait=wait, lane=Lane.WAITING if wait else Lane.OTHER)
