"""Locks, while the network, the service, the store or the client itself fails."""

import subprocess
import threading

from drivers import Driver
from proxy import Exchange, Proxy, bad_gateway, cut_when_idle, delay_reply, lose_reply, relay, swallow, withhold_reply
from servers import PATIENCE, Instance, Servers, paused, wait_until

ACQUIRE, RENEW, RELEASE = "/locks/deploy", "/locks/deploy/renew", "/locks/deploy/release"


def test_lost_replies_change_nothing(client: Driver, service: Instance, proxy: Proxy) -> None:
    proxy.plan(ACQUIRE, lose_reply, bad_gateway)
    proxy.plan(RENEW, lose_reply, bad_gateway, withhold_reply)
    # The three failed renewals use up all but a sixth of the lease.
    with client.lock("deploy", ttlMs=12_000) as hold:
        wait_until(lambda: len(proxy.requests(RENEW)) >= 4)
        (holder,) = service.view("deploy")["holders"]
        assert (holder["fence"], holder["count"]) == (hold["fence"], 1)
        proxy.plan(RELEASE, lose_reply, bad_gateway)
    assert not service.view("deploy")["locked"]


def test_a_cut_wait_keeps_its_place(client: Driver, service: Instance, proxy: Proxy) -> None:
    proxy.plan(ACQUIRE, *[cut_when_idle] * 4)
    service.take("deploy")
    client.start("lock", names="deploy", owner="first")
    wait_until(lambda: service.waiters("deploy"))
    service.queue("deploy", "second")
    wait_until(lambda: len(proxy.requests(ACQUIRE)) == 5)
    assert service.waiters("deploy") == ["first", "second"]
    service.release("deploy")
    client.result()
    client.do("leave")


def test_a_rolling_restart_costs_no_place_and_no_hold(
    client: Driver, service: Instance, proxy: Proxy, servers: Servers, store_flag: str
) -> None:
    def replace_instance() -> Instance:
        old, new = proxy.upstream, servers.instance(store_flag)
        old.process.terminate()
        old.process.wait()
        proxy.upstream = new
        return new

    service.take("deploy")
    client.start("lock", names="deploy", owner="first", ttlMs=6000)
    wait_until(lambda: service.waiters("deploy"))
    service.queue("deploy", "second")
    replace_instance().release("deploy")
    hold = client.result()
    service = replace_instance()
    proxy.seen.clear()
    wait_until(lambda: proxy.requests(RENEW))
    assert service.view("deploy")["holders"][0]["fence"] == hold["fence"]
    client.do("leave")


def test_a_grant_that_ran_out_on_its_way_starts_no_work(client: Driver, service: Instance, proxy: Proxy) -> None:
    def deliver_after_the_lease(exchange: Exchange) -> None:
        grant = exchange.forward()
        service.take("deploy", wait="30s")
        exchange.reply(*grant)

    proxy.plan(ACQUIRE, deliver_after_the_lease)
    client.start("lock", names="deploy", ttlMs=1500, owner="client")
    wait_until(lambda: service.waiters("deploy") == ["client"])
    service.release("deploy")
    assert client.result()["fence"] == service.view("deploy")["holders"][0]["fence"]
    client.do("leave")


def test_a_wait_longer_than_the_lease_keeps_its_grant(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.take("deploy", ttl="2500ms")
    with client.lock("deploy", ttlMs=2000, waitMs=30_000):
        assert not client.is_lost()
    assert len(proxy.requests(ACQUIRE)) == 1


def test_cancelling_gives_back_a_grant_that_never_arrived(client: Driver, service: Instance, proxy: Proxy) -> None:
    proxy.plan(ACQUIRE, withhold_reply)
    client.start("lock", names="deploy", ttlMs=600_000)
    wait_until(lambda: service.view("deploy")["locked"])
    client.fails("Cancelled", "cancel")
    assert not service.view("deploy")["locked"]


def test_cancelling_undoes_an_acquire_that_it_overtook(client: Driver, service: Instance, proxy: Proxy) -> None:
    overtaken, arrived = threading.Event(), threading.Event()

    def arrive_late(exchange: Exchange) -> None:
        overtaken.wait(PATIENCE)
        exchange.forward(passes_hang_up=False)
        arrived.set()

    def overtake(exchange: Exchange) -> None:
        refusal = exchange.forward()
        overtaken.set()
        arrived.wait(PATIENCE)
        exchange.reply(*refusal)

    proxy.plan(ACQUIRE, arrive_late)
    client.start("lock", names="deploy", ttlMs=600_000)
    wait_until(lambda: proxy.requests(ACQUIRE))
    proxy.plan(RELEASE, overtake)
    client.fails("Cancelled", "cancel")
    assert arrived.is_set() and not service.view("deploy")["locked"]


def test_an_eviction_is_signalled(client: Driver, service: Instance, proxy: Proxy) -> None:
    hold = client.do("lock", names="deploy", ttlMs=3000)
    service.evict("deploy")
    rival = service.take("deploy")
    assert client.do("await_loss")
    client.fails("LockLost", "leave")
    assert service.view("deploy")["holders"][0]["fence"] == rival["fence"]
    assert {request.fields["fence"] for request in proxy.requests(RENEW)} == {hold["fence"]}


def test_an_eviction_just_before_the_end_is_reported(client: Driver, service: Instance) -> None:
    client.do("lock", names="deploy")
    service.evict("deploy")
    client.fails("LockLost", "leave")


def test_a_loss_is_known_before_the_next_holder_starts(client: Driver, service: Instance, proxy: Proxy) -> None:
    client.do("lock", names="deploy", ttlMs=3000)
    # A client that counted from this reply would trust the lease for too long.
    proxy.plan(RENEW, delay_reply(0.8), *[swallow] * 100)
    service.take("deploy", wait="30s")
    assert client.is_lost()
    client.fails("LockLost", "leave")


def test_a_frozen_store_is_a_loss(client: Driver, service: Instance, redis: subprocess.Popen[str]) -> None:
    client.do("lock", names="deploy", ttlMs=2000)
    with paused(redis):
        assert client.do("await_loss")
    client.fails("LockLost", "leave")
    wait_until(lambda: service.call("GET", ACQUIRE).get("locked") is False)


def test_a_paused_client_knows_at_once(client: Driver, service: Instance) -> None:
    service.stock(mug=5)
    client.do("lock", names="deploy", ttlMs=2000)
    client.do("decrement", sku="mug", amount=1, guarded=True)
    # It blocks, and then looks before any timer of its own can have run.
    client.start("is_lost", afterMs=2100)
    with paused(client.process):
        service.take("deploy", wait="30s")
    assert client.result()
    client.fails("LockLost", "decrement", sku="mug", amount=1, guarded=True)
    client.fails("LockLost", "leave")
    assert service.available("mug") == 4 and service.view("deploy")["locked"]


def test_an_outage_at_the_release_does_not_fail_the_work(client: Driver, service: Instance, proxy: Proxy) -> None:
    client.connect(proxy.url, retry_for_ms=200)
    with client.lock("deploy"):
        service.process.kill()


def test_a_lease_that_runs_out_during_the_release_is_no_loss(client: Driver, service: Instance, proxy: Proxy) -> None:
    def arrive_after_the_lease(exchange: Exchange) -> None:
        service.take("deploy", wait="30s")
        relay(exchange)

    with client.lock("deploy", ttlMs=2000):
        proxy.plan(RELEASE, arrive_after_the_lease)
    assert service.view("deploy")["holders"][0]["owner"] == "rival"


def test_a_guarded_sale_whose_reply_was_lost_is_not_denied(client: Driver, service: Instance, proxy: Proxy) -> None:
    def lose_reply_and_lock(exchange: Exchange) -> None:
        lose_reply(exchange)
        service.evict("deploy")

    service.stock(mug=5)
    client.do("lock", names="deploy")
    proxy.plan("/stock/mug/decrement", lose_reply_and_lock)
    assert client.do("decrement", sku="mug", amount=1, guarded=True)["available"] == service.available("mug") == 4
    client.fails("LockLost", "leave")


def test_redlock_with_a_node_down(client: Driver, proxy: Proxy, servers: Servers, store_flag: str) -> None:
    nodes = [servers.node() for _ in range(3)]
    service = proxy.upstream = servers.instance(store_flag, *(f"--redlock-url={url}" for _, url in nodes))
    rival = service.take("deploy", ttl="2s")
    with client.lock("deploy", ttlMs=3000) as hold:
        assert hold["fence"] > rival["fence"]
        nodes[0][0].kill()
        proxy.seen.clear()
        wait_until(lambda: len(proxy.requests(RENEW)) >= 3)
        assert service.call("POST", ACQUIRE)["code"] == "lock_busy"
    assert not service.view("deploy")["locked"]
    client.fails("Unsupported", "lock", names="deploy", priority=1)
    assert len(proxy.requests(ACQUIRE)) == 1


def test_a_crowd_of_waiters_starves_no_renewal(client: Driver, service: Instance) -> None:
    client.connect(service.url)
    service.take("busy")
    with client.lock("deploy", ttlMs=6000):
        client.do("crowd", names="busy", count=300)
        wait_until(lambda: service.waiters("busy"))
        ends: set[str] = set()

        def was_renewed_twice() -> bool:
            ends.add(service.view("deploy")["holders"][0]["expires_at"])
            return len(ends) > 2

        wait_until(was_renewed_twice)
        assert not client.is_lost()
    service.release("busy")
    assert client.do("join_crowd") == 300
