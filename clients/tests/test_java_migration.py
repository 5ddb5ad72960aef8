"""The code in the Java client's MIGRATING.md, run with real Redisson and real Spring."""

import os
import re
import socket
import subprocess
import threading
from queue import Queue

import pytest

from drivers import CLIENTS
from servers import PATIENCE, Instance, Servers, wait_until

LIBRARIES = (
    "org.redisson:redisson:4.8.0",
    "org.slf4j:slf4j-nop:2.0.20",
    "org.springframework:spring-context:7.1.0",
)

# It reads the name of a stage, and then stays inside that stage's locks until it reads another line.
FLEET_MEMBER = """
class FleetMember {
    public static void main(String[] arguments) {
        var config = new org.redisson.config.Config();
        config.useSingleServer().setAddress(arguments[0]);
        var client = lockstock.Lockstock.connect(System.getenv("LOCKSTOCK_URL"));
        var locks = new Locks(org.redisson.Redisson.create(config), client);
        var orders = new java.util.Scanner(System.in);
        Runnable work = () -> {
            System.out.println("inside");
            orders.nextLine();
        };
        while (orders.hasNextLine()) {
            switch (orders.nextLine()) {
                case "redisson" -> locks.withRedisson("deploy", work);
                case "both" -> locks.withBoth("deploy", work);
                case "lockstock" -> locks.withLockstock("deploy", work);
            }
            System.out.println("left");
        }
        System.exit(0);
    }
}
"""

# For each hour that it reads, it starts the application with a clock that is about to strike that hour.
# A report lasts until it reads another line. The application is closed once its timer has fired.
SPRING_MEMBER = """
import java.time.*;
import java.util.concurrent.CountDownLatch;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

interface Reports {
    void send(Instant hour);
}

class SpringMember {
    public static void main(String[] arguments) throws InterruptedException {
        var orders = new java.util.Scanner(System.in);
        while (orders.hasNextLine()) {
            Clock clock = justBefore(Instant.parse(orders.nextLine()));
            var fired = new CountDownLatch(1);
            var scheduler = new ThreadPoolTaskScheduler();
            scheduler.setClock(clock);
            scheduler.setErrorHandler(System.out::println);
            scheduler.setTaskDecorator(task -> () -> {
                task.run();
                fired.countDown();
            });
            try (var application = new AnnotationConfigApplicationContext()) {
                application.register(Scheduling.class, HourlyReport.class);
                application.registerBean("testClock", Clock.class, () -> clock, bean -> bean.setPrimary(true));
                application.registerBean(ThreadPoolTaskScheduler.class, () -> scheduler);
                application.registerBean(Reports.class, () -> hour -> {
                    System.out.println("report " + hour);
                    orders.nextLine();
                });
                application.refresh();
                fired.await();
            }
            System.out.println("closed");
        }
    }

    /** It starts when it is first read, so a slow start cannot miss the hour. */
    static Clock justBefore(Instant hour) {
        return new InstantSource() {
            private Duration offset;

            public synchronized Instant instant() {
                Instant now = Instant.now();
                offset = offset == null ? Duration.between(now, hour.minusMillis(300)) : offset;
                return now.plus(offset);
            }
        }.withZone(ZoneOffset.UTC);
    }
}
"""


@pytest.fixture(scope="module")
def classpath(tmp_path_factory: pytest.TempPathFactory) -> str:
    """Compiles the page's code in a project of its own, so the client depends on neither library."""
    folder = tmp_path_factory.mktemp("migration")
    coordinates = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>".format
    needs = "".join(f"<dependency>{coordinates(*library.split(':'))}</dependency>" for library in LIBRARIES)
    identity = f"<modelVersion>4.0.0</modelVersion>{coordinates('a', 'a', 1)}"
    (folder / "pom.xml").write_text(f"<project>{identity}<dependencies>{needs}</dependencies></project>")
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
    subprocess.run(["mvn", "-q", "-B", goal], cwd=folder, check=True, timeout=600)

    page = (CLIENTS / "java/MIGRATING.md").read_text()
    blocks = re.findall(r"^```java\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    for number, source in enumerate([*blocks, FLEET_MEMBER, SPRING_MEMBER]):
        (folder / f"Source{number}.java").write_text(source)
    built = CLIENTS / "java/target"
    path = f"{folder}:{folder}/target/dependency/*:{built}/classes:{(built / 'classpath').read_text()}"
    subprocess.run(["javac", "-proc:none", "-cp", path, *folder.glob("*.java")], check=True, timeout=600)
    return path


class Member:
    """One instance of an application, in a process of its own."""

    def __init__(self, servers: Servers, service: Instance, classpath: str, *program: str) -> None:
        command = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classpath, *program]
        environment, pipe = os.environ | {"LOCKSTOCK_URL": service.url}, subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
        self._process = servers.enter_context(process)
        servers.callback(process.kill)
        self.lines: Queue[str] = Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def tell(self, order: str) -> None:
        print(order, file=self._process.stdin, flush=True)

    def hear(self) -> str:
        return self.lines.get(timeout=PATIENCE)

    def ask(self, order: str) -> str:
        self.tell(order)
        return self.hear()

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            self.lines.put(line.strip())
        self.lines.put("the process has ended")


class Redis:
    """The Redis that the service uses, with a loopback port opened for Redisson."""

    def __init__(self, url: str) -> None:
        self._path = url.removeprefix("unix://")
        assert self.ask("CONFIG SET bind 127.0.0.1") == b"+OK\r\n"
        wait_until(self._listens)

    def ask(self, command: str) -> bytes:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self._path)
            connection.sendall(f"{command}\r\n".encode())
            return connection.recv(4096)

    def has_redisson_waiter(self) -> bool:
        return b"deploy" in self.ask("PUBSUB CHANNELS redisson_lock*")

    def _listens(self) -> bool:
        """Another test may take the free port first."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{port}"
        return self.ask(f"CONFIG SET port {port}") == b"+OK\r\n"


def test_a_fleet_is_safe_only_while_its_stages_share_a_lock(
    servers: Servers, service: Instance, node: tuple[object, str], classpath: str
) -> None:
    redis = Redis(node[1])
    first, second = (Member(servers, service, classpath, "FleetMember", redis.url) for _ in range(2))

    assert first.ask("redisson") == second.ask("lockstock") == "inside"
    assert first.ask("leave") == second.ask("leave") == "left"

    neighbours = [("redisson", "both"), ("both", "redisson"), ("both", "both")]
    neighbours += [("both", "lockstock"), ("lockstock", "both")]
    for holder, waiter in neighbours:
        wait_until(lambda: not redis.has_redisson_waiter())
        assert first.ask(holder) == "inside"
        second.tell(waiter)
        wait_until(lambda: redis.has_redisson_waiter() or service.waiters("deploy") or not second.lines.empty())
        assert second.lines.empty(), f"{waiter} entered beside {holder}"
        assert first.ask("leave") == "left"
        assert second.hear() == "inside"
        assert second.ask("leave") == "left"


def test_a_spring_job_runs_once_whatever_the_clocks_say(servers: Servers, service: Instance, classpath: str) -> None:
    first, second = (Member(servers, service, classpath, "SpringMember") for _ in range(2))
    nine, ten, eleven = (f"2030-01-01T{hour:02}:00:00Z" for hour in (9, 10, 11))

    assert first.ask(nine) == f"report {nine}"
    assert second.ask(nine) == "closed", "It ran beside the first run."
    assert second.ask(ten) == "closed", "It overlapped the run of the hour before."
    assert first.ask("finish") == "closed"

    # The job is over and its application has stopped before this clock strikes nine.
    assert not service.view("report")["locked"]
    assert second.ask(nine) == "closed", "It ran again."

    assert second.ask(eleven) == f"report {eleven}"
    assert second.ask("finish") == "closed"
    assert first.ask(eleven) == "closed", "It ran again."
