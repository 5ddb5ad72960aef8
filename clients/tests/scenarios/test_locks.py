"""Locks, pools and latches, while nothing goes wrong."""

from drivers import Driver
from proxy import Proxy
from servers import Instance, wait_until


def test_a_block_holds_and_releases_by_fence(client: Driver, service: Instance, proxy: Proxy) -> None:
    name = "a/b c?d#e+f%20ü😀"
    with client.lock(name, owner="job 42") as hold:
        (holder,) = service.view(name)["holders"]
        assert (holder["owner"], holder["fence"]) == ("job 42", hold["fence"])
        assert not client.is_lost()
    assert not service.view(name)["locked"]
    assert proxy.seen[-1].fields["fence"] == hold["fence"]


def test_a_first_lock_takes_two_requests(client: Driver, proxy: Proxy) -> None:
    with client.lock("deploy", ttlMs=600_000):
        pass
    assert [request.path for request in proxy.seen] == ["/locks/deploy", "/locks/deploy/release"]


def test_work_that_throws_releases(client: Driver, service: Instance) -> None:
    client.do("lock", names="deploy")
    client.fails("WorkFailed", "fail")
    assert not service.view("deploy")["locked"]


def test_a_wait_that_ends_leaves_the_queue(client: Driver, service: Instance) -> None:
    service.take("deploy")
    for wait_ms in (0, 300):
        client.fails("LockBusy", "lock", names="deploy", waitMs=wait_ms)
        assert service.waiters("deploy") == []


def test_a_cancelled_wait_gives_everything_back(client: Driver, service: Instance) -> None:
    service.take("db")
    client.start("lock", names=["db", "cache"], ttlMs=600_000)
    wait_until(lambda: service.waiters("db"))
    client.fails("Cancelled", "cancel")
    assert service.waiters("db") == []
    assert not service.view("cache")["locked"]


def test_an_evicted_waiter_is_told(client: Driver, service: Instance) -> None:
    service.take("deploy")
    client.start("lock", names="deploy")
    wait_until(lambda: service.waiters("deploy"))
    service.do("POST", "/locks/deploy/evict", id=service.view("deploy")["waiters"][0]["id"])
    client.error("Evicted")


def test_several_names_are_taken_in_order_and_kept_meanwhile(client: Driver, service: Instance, proxy: Proxy) -> None:
    # UTF-16 would sort these the other way round.
    first, second = "\uff5e", "😀"
    service.take(second)
    client.start("lock", names=[second, first, second], ttlMs=3000)
    wait_until(lambda: len(proxy.requests("/locks/%EF%BD%9E/renew")) >= 4)
    fence = service.view(first)["holders"][0]["fence"]
    service.release(second)
    assert client.result()["fences"] == {first: fence, second: service.view(second)["holders"][0]["fence"]}
    client.do("leave")
    assert service.do("GET", "/locks")["items"] == []


def test_a_name_lost_before_the_work_is_taken_again(client: Driver, service: Instance) -> None:
    service.take("db")
    client.start("lock", names=["cache", "db"], ttlMs=3000)
    wait_until(lambda: service.waiters("db"))
    service.evict("cache")
    service.take("cache", wait="30s", ttl="3s")
    service.take("cache", token="witness", wait="30s", ttl="100ms")
    service.release("db")
    assert client.result()["fences"]["cache"] == service.view("cache")["holders"][0]["fence"]
    client.do("leave")


def test_readers_and_slots_share(client: Driver, service: Instance) -> None:
    service.take("config", mode="shared")
    with client.lock("config", shared=True, waitMs=0):
        assert service.view("config")["holder_count"] == 2
    service.take("builds", slots=2)
    with client.lock("builds", slots=2, waitMs=0) as hold:
        assert hold["slot"] == 1


def test_a_pool_hands_out_members(client: Driver, service: Instance) -> None:
    service.do("PUT", "/pools/staging", members=["a", "b", "c"])
    service.do("POST", "/pools/staging/acquire", member="b", ttl="10m")
    assert sorted(client.do("pool", name="staging", permits=2)["members"]) == ["a", "c"]
    client.do("leave")
    assert client.do("pool", name="staging", member="c", waitMs=0)["members"] == ["c"]
    client.do("leave")
    client.fails("LockBusy", "pool", name="staging", member="b", waitMs=100)
    client.fails("NoSuchMember", "pool", name="staging", member="z")
    client.fails("NotFound", "pool", name="absent", permits=1)
    assert service.waiters("staging") == []


def test_the_deploy_gate_orders_and_outdates(client: Driver, service: Instance) -> None:
    service.take("deploy")
    service.queue("deploy", "earlier")
    client.start("lock", names="deploy", owner="urgent", priority=5, sequence=7, historyMs=3_600_000)
    wait_until(lambda: service.waiters("deploy") == ["urgent", "earlier"])
    service.call("POST", "/locks/deploy", token="newer", sequence=8, wait="1ms", keep_place="1m")
    assert client.error("Outdated")["latest"] == 8
    assert "left" in [event["type"] for event in service.do("GET", "/events?name=deploy")["items"]]


def test_a_freeze_is_waited_through(client: Driver, service: Instance) -> None:
    service.do("PUT", "/freezes/prod", reason="incident", ttl="10m")
    client.fails("LockBusy", "lock", names="prod-eu", waitMs=100)
    with client.lock("prod-eu", overrideFreeze=True, waitMs=0):
        pass
    client.start("lock", names="prod-eu")
    wait_until(lambda: service.waiters("prod-eu"))
    service.do("DELETE", "/freezes/prod")
    client.result()
    client.do("leave")


def test_a_latch_opens(client: Driver, service: Instance, proxy: Proxy) -> None:
    client.do("create_latch", name="tests", count=2, ttlMs=600_000)
    assert [client.do("count_down", name="tests", party="shard-1") for _ in range(2)] == [1, 1]
    assert client.do("wait_for_latch", name="tests", waitMs=100) is False
    proxy.seen.clear()
    client.start("wait_for_latch", name="tests", waitMs=60_000)
    wait_until(lambda: proxy.requests("/latches/tests/wait"))
    service.do("POST", "/latches/tests/count-down")
    assert client.result() is True
