"""All the clients at once."""

import random
from concurrent.futures import ThreadPoolExecutor

from drivers import Driver
from proxy import Proxy, bad_gateway, lose_reply, relay
from servers import Instance


def test_all_contend_for_one_lock_and_one_sku(all_clients: list[Driver], service: Instance, proxy: Proxy) -> None:
    turns, tickets = 10, 25
    service.stock(counter=0, ticket=tickets)
    schedule = random.Random(1)
    proxy.otherwise = lambda exchange: schedule.choices([relay, lose_reply, bad_gateway], [18, 1, 1])[0](exchange)
    fences: list[int] = []

    def contend(client: Driver) -> int:
        sold = 0
        for _ in range(turns):
            # Without the lock, this read and write would lose counts.
            with client.lock("counter") as hold:
                fences.append(hold["fence"])
                client.do("set_stock", sku="counter", quantity=client.do("stock", sku="counter")["quantity"] + 1)
            client.start("decrement", sku="ticket", amount=1)
            answer = client.answer()
            assert answer.get("error", "InsufficientStock") == "InsufficientStock", answer
            sold += "result" in answer
        return sold

    with ThreadPoolExecutor(len(all_clients)) as threads:
        assert sum(threads.map(contend, all_clients)) == tickets
    assert service.available("ticket") == 0
    assert service.available("counter") == turns * len(all_clients)
    assert fences == sorted(set(fences))
