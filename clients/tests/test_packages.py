"""Each README, followed in an empty project; and the tests of what only one language has."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from drivers import CLIENTS
from servers import ROOT, Instance


class Project:
    """An empty folder, beside a checkout named `lockstock` in which nothing was built."""

    def __init__(self, parent: Path, service: Instance) -> None:
        built = shutil.ignore_patterns("target", "dist", "node_modules", "__pycache__", "openapi.ts")
        shutil.copytree(CLIENTS, parent / "lockstock/clients", ignore=built)
        shutil.copytree(ROOT / "openapi", parent / "lockstock/openapi")
        self.folder, self.url = parent / "project", service.url
        self.folder.mkdir()

    def blocks(self, readme: Path, kind: str) -> list[str]:
        blocks = re.findall(rf"^```{kind}\n(.*?)^```", readme.read_text(), re.DOTALL | re.MULTILINE)
        return [block.replace("http://localhost:5625", self.url) for block in blocks]

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def sell_out(self, path: str) -> None:
        """Changes an example to start with only the mugs that its first sale takes, under other order numbers."""
        text, changes = re.subn(
            r'(\("mug", (?:quantity=|\{ quantity: )?)10\b', r"\g<1>2", (self.folder / path).read_text()
        )
        assert changes == 1
        self.write(path, text.replace("order-", "again-"))

    def run(self, script: str) -> None:
        environment = os.environ | {"NO_PROXY": "127.0.0.1", "LOCKSTOCK_URL": self.url}
        subprocess.run(["bash", "-ec", script], cwd=self.folder, env=environment, check=True, timeout=600)


@pytest.fixture
def project(tmp_path: Path, service: Instance) -> Project:
    return Project(tmp_path, service)


@pytest.mark.parametrize("readme", sorted(CLIENTS.glob("*/README.md")), ids=lambda path: path.parent.name)
def test_a_readme_is_short(readme: Path) -> None:
    # Java's also lists what differs from Redisson.
    assert len(readme.read_text().splitlines()) <= (90 if readme.parent.name == "java" else 70)


def test_python_readme(project: Project) -> None:
    readme = CLIENTS / "python/README.md"
    (install,) = project.blocks(readme, "sh")
    project.write("example.py", "\n".join(project.blocks(readme, "python")))
    project.run(f"{sys.executable} -m venv venv; . venv/bin/activate; {install} python example.py")
    project.run(f"{sys.executable} -m mypy --strict --python-executable venv/bin/python example.py")
    project.sell_out("example.py")
    project.run("venv/bin/python example.py")
    for example in project.blocks(ROOT / "README.md", "python"):
        project.write("front_page.py", example)
        project.run("venv/bin/python front_page.py")


def test_typescript_readme(project: Project) -> None:
    readme = CLIENTS / "typescript/README.md"
    (install,) = project.blocks(readme, "sh")
    project.write("package.json", '{"type":"module"}')
    project.write("example.ts", "\n".join(project.blocks(readme, "ts")))
    project.run(install)
    assert [path.name for path in project.folder.glob("node_modules/[!.]*")] == ["lockstock"]
    script = f"{CLIENTS}/typescript/node_modules/.bin/tsc --strict --module nodenext example.ts; node example.js"
    project.run(script)
    project.sell_out("example.ts")
    project.run(script)


def test_java_readme(project: Project) -> None:
    readme = CLIENTS / "java/README.md"
    (install,), (dependency,) = project.blocks(readme, "sh"), project.blocks(readme, "xml")
    lines = "".join(project.blocks(readme, "java")).splitlines(keepends=True)
    imports = "".join(line for line in lines if line.startswith("import "))
    body = "".join(line for line in lines if not line.startswith("import "))
    main = f"public static void main(String[] arguments) throws Exception {{\n{body}}}"
    project.write("Example.java", f"{imports}class Example {{ {main} }}")
    identity = "<modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>"
    project.write("pom.xml", f"<project>{identity}<dependencies>{dependency}</dependencies></project>")
    project.run(install)
    project.run("mvn -q -B org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies")
    project.run("java -cp 'target/dependency/*' Example.java")
    project.sell_out("Example.java")
    project.run("java -cp 'target/dependency/*' Example.java")


def test_what_only_typescript_has(project: Project) -> None:
    project.run(f"node --test {CLIENTS}/typescript/target/client.test.js")


@pytest.mark.alone
def test_what_only_java_has(project: Project) -> None:
    project.run(f"mvn -q -B -f {CLIENTS}/java surefire:test -DwithoutService=false")
