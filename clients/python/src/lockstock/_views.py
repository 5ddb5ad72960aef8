"""What the service says about stock."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Self

Json = dict[str, Any]


@dataclass(frozen=True)
class View:
    @classmethod
    def read(cls, body: Json) -> Self:
        """Ignores the fields that a later release may add."""
        return cls(**{field.name: body[field.name] for field in fields(cls) if field.name in body})


@dataclass(frozen=True)
class Stock(View):
    sku: str
    quantity: int
    reserved: int
    available: int
    version: int
    per_buyer: int | None = None
    oversold: int = 0


@dataclass(frozen=True)
class Shortage(View):
    sku: str
    available: int
    requested: int


@dataclass(frozen=True)
class Line(View):
    sku: str
    amount: int
    refunded: int = 0


@dataclass(frozen=True)
class Reservation(View):
    id: str
    state: str
    items: list[Line]
    expires_at: datetime
    buyer: str | None = None
    version: int = 0

    @classmethod
    def read(cls, body: Json) -> Self:
        items = [Line.read(line) for line in body["items"]]
        return super().read(body | {"items": items, "expires_at": datetime.fromisoformat(body["expires_at"])})


@dataclass(frozen=True)
class Movement(View):
    id: int
    sku: str
    type: str
    quantity_change: int
    reserved_change: int
    quantity: int
    reserved: int
    at: datetime
    reservation: str | None = None
    buyer: str | None = None
    reference: str | None = None
    reason: str | None = None
    actor: str | None = None
    refund: str | None = None

    @classmethod
    def read(cls, body: Json) -> Self:
        return super().read(body | {"at": datetime.fromisoformat(body["at"])})
