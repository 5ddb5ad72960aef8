"""A lock cycle and a checkout, through the client that openapi-python-client made from the document."""

import os

from lockstock_client import AuthenticatedClient, models
from lockstock_client.api.locks import acquire_lock, get_lock, release_lock, renew_lock
from lockstock_client.api.reservations import commit_reservation, create_reservation
from lockstock_client.api.stock import get_stock, set_stock


def lock_cycle(client: AuthenticatedClient) -> None:
    name = "org/repo 库存"
    grant = acquire_lock.sync(name, client=client, body=models.AcquireRequest(ttl="1m", owner="first"))
    assert isinstance(grant, models.Grant), grant

    busy = acquire_lock.sync(name, client=client)
    assert isinstance(busy, models.Problem), busy
    assert (busy.code, busy.lock.holders[0].owner) == ("lock_busy", "first")

    renewed = renew_lock.sync(name, client=client, lock_token=grant.token, body=models.RenewRequest(ttl="5m"))
    assert renewed.fence == grant.fence and renewed.expires_at > grant.expires_at
    assert release_lock.sync(name, client=client, lock_token=grant.token).count == 0
    assert not get_lock.sync(name, client=client).locked


def checkout(client: AuthenticatedClient) -> None:
    set_stock.sync("teapot", client=client, body=models.SetStockRequest(quantity=5))
    basket = models.ReserveRequest(items=[models.BasketItem(sku="teapot", amount=3)])
    order = create_reservation.sync(client=client, body=basket, idempotency_key="order-1")
    assert create_reservation.sync(client=client, body=basket, idempotency_key="order-1").id == order.id

    refused = create_reservation.sync(client=client, body=basket)
    assert (refused.code, refused.available, refused.requested) == ("insufficient_stock", 2, 3)

    assert commit_reservation.sync(order.id, client=client).state == "committed"
    stock = get_stock.sync("teapot", client=client)
    assert (stock.quantity, stock.reserved) == (2, 0)


with AuthenticatedClient(os.environ["LOCKSTOCK_URL"], os.environ["LOCKSTOCK_API_KEY"]) as service:
    lock_cycle(service)
    checkout(service)
print("The generated client did a lock cycle and a checkout.")
