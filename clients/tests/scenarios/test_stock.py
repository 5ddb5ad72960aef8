"""Sales, carts, refunds and movements."""

from datetime import UTC, datetime, timedelta

from drivers import Driver
from proxy import Proxy, answer, bad_gateway, cut_when_idle, lose_reply, stall_reply
from servers import Instance, Servers, wait_until

SALE = "/stock/mug/decrement"


def test_sales_and_their_refusals(client: Driver) -> None:
    created = client.do("set_stock", sku="mug", quantity=5, perBuyer=3)
    assert created["perBuyer"] == 3
    for _ in range(2):
        assert client.do("decrement", sku="mug", amount=2, buyer="ann", key="order-1")["available"] == 3
    client.fails("IdempotencyMismatch", "decrement", sku="mug", amount=1, buyer="ann", key="order-1")
    client.fails("BuyerLimit", "decrement", sku="mug", amount=2, buyer="ann")
    client.do("decrement", sku="mug", amount=1, buyer="ann")
    refusal = client.fails("InsufficientStock", "decrement", sku="mug", amount=3, buyer="bob")
    assert refusal["short"] == [{"sku": "mug", "available": 2, "requested": 3}]
    client.fails("VersionMismatch", "set_stock", sku="mug", quantity=9, ifVersion=created["version"])
    client.fails("NotFound", "stock", sku="tea")
    assert client.do("increment", sku="mug", amount=4)["quantity"] == 6
    assert client.do("stock", sku="mug")["available"] == 6


def test_bad_arguments_sell_nothing(client: Driver, service: Instance) -> None:
    service.stock(mug=5)
    client.fails("BadArgument", "decrement", sku="mug", amount="NaN")
    client.fails("BadArgument", "decrement", sku="..", amount=1)
    client.fails("BadArgument", "decrement", sku="mug", amount=1, key="order\r\nLock-Token: x")
    client.fails("BadArgument", "decrement", sku="mug", amount=1, key="")
    client.fails("InvalidRequest", "decrement", sku="mug", amount=-1)
    assert service.available("mug") == 5


def test_a_cart_is_edited_committed_and_refunded(client: Driver, service: Instance) -> None:
    service.stock(mug=5, tea=5)
    first = client.do("set_cart", id="cart/1", items={"mug": 1}, ttlMs=600_000)
    client.do("set_cart", id="cart/1", items={"mug": 3, "tea": 2}, ifVersion=first["version"])
    client.fails("VersionMismatch", "set_cart", id="cart/1", items={}, ifVersion=first["version"])
    refusal = client.fails("InsufficientStock", "set_cart", id="cart/1", items={"mug": 6, "tea": 7})
    assert sorted(line["sku"] for line in refusal["short"]) == ["mug", "tea"]

    assert client.do("commit", id="cart/1", items={"mug": 3})["state"] == "committed"
    assert (service.available("mug"), service.available("tea")) == (2, 5)
    client.fails("AlreadySettled", "cancel_reservation", id="cart/1")
    for _ in range(2):
        assert client.do("refund", id="cart/1", refund="r1", items={"mug": 1})["items"][0]["refunded"] == 1
    client.fails("OverRefund", "refund", id="cart/1", refund="r2", items={"mug": 3})
    client.do("refund", id="cart/1", refund="r3")
    assert service.available("mug") == 5


def test_only_what_was_paid_for_is_sold_and_the_order_has_a_story(client: Driver, service: Instance) -> None:
    past, future = ((datetime.now(UTC) + timedelta(minutes=minutes)).isoformat() for minutes in (-10, 10))
    client.do("set_stock", sku="mug", quantity=5, countedAt=past)
    service.stock(tea=5)
    one = client.do("set_cart", id="order", items={"mug": 1})
    five = client.do("set_cart", id="order", items={"mug": 5})
    client.fails("VersionMismatch", "commit", id="order", ifVersion=one["version"])
    client.do("commit", id="order", ifVersion=five["version"])
    client.do("refund", id="order", refund="broken", items={"mug": 1}, restock=False)
    assert client.do("set_stock", sku="mug", quantity=2, countedAt=past)["oversold"] == 3
    assert [view["sku"] for view in client.do("list_stock", maxAvailable=0)] == ["mug"]

    assert len(client.do("movements", reservation="order", since=past, until=future)) == 4
    assert client.do("movements", since=future) == client.do("movements", until=past) == []
    (refund,) = client.do("movements", type="refund")
    assert (refund["refund"], refund["quantityChange"]) == ("broken", 0)


def test_reservations_are_renewed_cancelled_or_sold_late(client: Driver, service: Instance) -> None:
    service.stock(mug=5)
    held = client.do("reserve", items={"mug": 2}, ttlMs=600_000, buyer="ann")
    renewed = client.do("renew_reservation", id=held["id"], ttlMs=1_200_000)
    assert renewed["expiresAt"] > held["expiresAt"]
    assert client.do("cancel_reservation", id=held["id"], reason="left")["state"] == "cancelled"

    brief = client.do("reserve", items={"mug": 2}, ttlMs=100)["id"]
    wait_until(lambda: service.available("mug") == 5)
    assert client.do("reservation", id=brief)["state"] == "expired"
    client.fails("ReservationExpired", "commit", id=brief)
    client.do("commit", id=brief, late=True)
    client.do("reserve", items={"mug": 1}, commit=True)
    assert client.do("stock", sku="mug")["quantity"] == 2


def test_adjustments_and_counts(client: Driver, service: Instance) -> None:
    def ago(minutes: int) -> str:
        return (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()

    for sku in ("shop", "depot"):
        client.do("set_stock", sku=sku, quantity=5, countedAt=ago(10))
    moved = client.do("adjust", items={"depot": -3, "shop": 3}, reason="transfer")
    assert {view["sku"]: view["quantity"] for view in moved} == {"depot": 2, "shop": 8}
    client.fails("InsufficientStock", "adjust", items={"depot": -3, "shop": 3})
    assert client.do("set_stock", sku="shop", quantity=10, countedAt=ago(5))["quantity"] == 13

    client.do("reserve", items={"depot": 2})
    client.fails("BelowReserved", "set_stock", sku="depot", quantity=1)
    assert client.do("adjust", items={"depot": -1}, allowShortfall=True)[0]["quantity"] == 1
    assert service.available("shop") == 13


def test_a_change_whose_replies_are_lost_is_applied_once(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.stock(mug=10)
    service.do("PUT", "/latches/tests", count=5)
    for path in (SALE, "/stock/mug/increment", "/stock-adjustments", "/reservations", "/latches/tests/count-down"):
        proxy.plan(path, lose_reply, bad_gateway)
    assert client.do("decrement", sku="mug", amount=2)["available"] == 8
    assert client.do("increment", sku="mug", amount=1)["available"] == 9
    client.do("adjust", items={"mug": -4})
    client.do("reserve", items={"mug": 2})
    assert service.available("mug") == 3
    assert client.do("count_down", name="tests") == 4


def test_a_reply_that_stalls_halfway_is_asked_for_again(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.stock(mug=10)
    proxy.plan(SALE, stall_reply)
    assert client.do("decrement", sku="mug", amount=2)["available"] == service.available("mug") == 8


def test_giving_up_says_whether_it_may_have_been_applied(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.stock(mug=10)
    client.connect(proxy.url, retry_for_ms=300)
    refuse = answer(503, {"code": "store_unavailable", "detail": "Nothing was changed."})
    proxy.plan(SALE, *[refuse] * 100)
    client.fails("Unavailable", "decrement", sku="mug", amount=2)

    proxy.plan(SALE, bad_gateway, *[refuse] * 100)
    key = client.fails("OutcomeUnknown", "decrement", sku="mug", amount=2)["key"]
    proxy.plan(SALE)
    client.do("decrement", sku="mug", amount=2, key=key)
    assert service.available("mug") == 8


def test_movements_page_resume_and_follow(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.stock(**{f"sku-{number}": 1 for number in range(1000)})
    service.stock(mug=5)
    client.do("decrement", sku="mug", amount=2, reference="order-1", reason="sale")
    proxy.plan("/movements", lose_reply)
    movements = client.do("movements")
    ids = [movement["id"] for movement in movements]
    assert len(ids) == 1002 and ids == sorted(set(ids))
    sale = movements[-1]
    assert (sale["type"], sale["quantityChange"], sale["reference"]) == ("decrement", -2, "order-1")
    assert client.do("movements", after=ids[-2]) == [sale]
    assert len(client.do("movements", sku="mug")) == 2

    client.connect(proxy.url, retry_for_ms=0)
    proxy.seen.clear()
    client.start("movements", after=ids[-2], follow=True, take=3)
    wait_until(lambda: len(proxy.seen) == 2)
    proxy.plan("/movements", cut_when_idle, lose_reply)
    service.do("POST", SALE)
    wait_until(lambda: len(proxy.seen) >= 4)
    service.do("POST", SALE)
    assert [movement["quantity"] for movement in client.result()] == [3, 2, 1]


def test_a_reader_that_fell_behind_is_told(client: Driver, proxy: Proxy, servers: Servers, store_flag: str) -> None:
    service = proxy.upstream = servers.instance(store_flag, "--key-prefix=small", "--ledger-size=1000")
    service.stock(mug=5)
    (first,) = client.do("movements")
    for quantity in range(4):
        service.stock(**{f"sku-{number}": quantity + 1 for number in range(1000)})
    wait_until(lambda: "code" in service.call("GET", f"/movements?after={first['id']}&limit=1"))
    client.fails("HistoryGone", "movements", after=first["id"])


def test_several_skus_are_read_and_all_are_listed(client: Driver, service: Instance) -> None:
    names = [f"sku {number:04}&" for number in range(1500)]
    service.stock(**dict.fromkeys(names[:1000], 1))
    service.stock(**dict.fromkeys(names[1000:], 2), tea=3)
    asked = ["tea", *reversed(names[900:1150])]
    assert [view["sku"] for view in client.do("stocks", skus=["unknown", *asked])] == asked
    assert client.do("stocks", skus=[]) == []
    assert [view["sku"] for view in client.do("list_stock")] == [*names, "tea"]
    assert [view["available"] for view in client.do("list_stock", prefix="te")] == [3]


def test_the_ledger_is_followed_from_its_newest_movement(client: Driver, service: Instance) -> None:
    assert client.do("newest_movement_id") == 0
    service.stock(mug=5, tea=5)
    after = client.do("newest_movement_id")
    service.do("POST", "/stock/mug/decrement")
    assert [movement["type"] for movement in client.do("movements", after=after)] == ["decrement"]


def test_an_empty_page_of_movements_need_not_be_the_last(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.stock(mug=5)
    proxy.plan("/movements", answer(200, {"items": [], "next_after": 1, "has_more": True}))
    assert [movement["sku"] for movement in client.do("movements")] == ["mug"]
