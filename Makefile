# `make run` needs Rust and a C compiler; `make test` also installs Redis and PostgreSQL if they are missing.
# `.ci/run` shows what the other checks need.

.PHONY: chaos chaos-quick chaos-upgrade bench openapi screenshot debug redis postgres patroni dist dist-command dist-clients
.PHONY: run test test-api test-postgres test-command test-deploy test-clock test-memory test-openapi test-browser test-install
.PHONY: test-dist test-clients lint-clients clients
.PHONY: lint lint-rust lint-lua lint-shell lint-web lint-python lint-recipes lint-macos

node_tools := tests/browser/node_modules
python_tools := target/tools/python
patroni_tools := target/tools/patroni
client_tools := target/tools/clients
dist_tools := target/tools/dist
with_dist_tools := PATH="$(CURDIR)/$(dist_tools)/bin:$$PATH"
typescript_tools := clients/typescript/node_modules
api_types := clients/typescript/src/openapi.ts
last_release := c2b0050
chaos_flags := --ignored --nocapture --test-threads 1
# pytest exits with 5 when it finds no test, and ONLY may pick none of a group.
client_tests = $(client_tools)/bin/python -B -m pytest --quiet $1 -k '$(ONLY)' clients/tests $(if $(ONLY),|| [ $$? = 5 ])

# Most tests wait for servers, so more of them run at once than a small machine has cores.
export RUST_TEST_THREADS ?= 5

# Builds and serves on the embedded store. Flags go in ARGS: make run ARGS='--redis-url redis://localhost'
run:
	cargo run --release --locked -- serve $(ARGS)

# Writes the command for this machine as an archive and a wheel, the clients' packages and their checksums to target/dist.
# Needs Python 3.11, jq, Node.js, Java 17 and Maven. `make dist-command` needs only the first two.
dist:
	rm -rf target/dist
	$(MAKE) dist-command dist-clients
	cd target/dist && shasum -a 256 * > SHA256SUMS

dist-command dist-clients: dist-%: $(dist_tools)
	mkdir -p target/dist
	$(with_dist_tools) packaging/$* target/dist

# Every test that needs nothing but the stores. LOCKSTOCK_TEST_REDIS names another server binary,
# and LOCKSTOCK_TEST_POSTGRES another folder of PostgreSQL's programs.
test: redis postgres
	cargo test --locked

# The tests of the HTTP API alone, on Redis.
test-api: redis
	cargo test --locked --test it api:: -- --skip embedded --skip postgres

# The tests of PostgreSQL's connections, roles and faults alone.
test-postgres: postgres
	cargo test --locked --test it failure::postgres

# `lockstock run` on a terminal, the recipes and the manual's sessions. Needs tmux, curl, jq, sqlite3 and Node.js.
# OTHER_EVENTS=100000 makes the deploy gate's history outlast more events of other locks.
test-command: redis postgres
	cargo test --locked --test it cli:: -- --ignored

# The files under deploy/. Needs nginx and promtool.
test-deploy: redis
	cargo test --locked --test it operate::deploy -- --ignored

# Clocks that jump, and a RedLock node with a fast one. Needs Linux and libfaketime.
test-clock: redis postgres
	cargo test --locked --test it -- --ignored failure::redlock operate::clock

# Floods a service under a memory cap. Needs Linux, and a hard limit of 13,000 open files.
test-memory:
	cargo test --locked --test it operate::memory -- --ignored --nocapture

# Schemathesis and a generated client, against the committed document. Needs Python.
test-openapi: debug $(python_tools)
	tests/openapi/run

# The dashboard and Swagger UI, on the embedded store and on PostgreSQL. Needs Node.js, and chromium on PATH or in CHROMIUM.
test-browser: debug redis postgres $(node_tools)
	node --test --test-concurrency=2 tests/browser/*.test.js

# The three clients behind a fault proxy, and their READMEs. Needs Python 3.11, Node.js, Java 17 and Maven.
# ONLY='java and stock' picks tests. Most of their time is waiting, so four run at once.
# Those marked `alone` follow one by one.
test-clients: debug redis clients $(client_tools)
	$(call client_tests,-m 'not alone' --numprocesses 4)
	$(call client_tests,-m alone)

# Installs the last commit from git and from its package archive, and tries both binaries. Needs curl.
test-install:
	tests/install

# Installs what `make dist` writes, builds the image, and takes a lock from each. Needs curl, objdump and buildah, as root.
# The command is a debug build, which takes a fraction of the time; PROFILE=release builds it as a release does.
test-dist:
	PROFILE=$(or $(PROFILE),dev) CARGO_PROFILE_DEV_OPT_LEVEL=0 $(MAKE) dist
	tests/dist

# Breaks each topology under load and checks what callers were told; then shows that the checker catches faults.
# CHAOS=redis,redlock picks configurations, CHAOS_SECONDS the length of a round and CHAOS_SEED its schedule.
# CHAOS_BUYERS adds callers, and CHAOS_PAUSE_MS slows them down.
chaos: redis patroni
	cargo test --release --locked --test chaos -- $(chaos_flags) --skip upgrade

# The same, short and seeded, from a debug build.
chaos-quick: redis patroni
	CHAOS_SECONDS=15 CHAOS_SEED=1 cargo test --locked --test chaos -- $(chaos_flags) --skip upgrade

# The callers go on while instances of the last release are replaced one by one. Needs the git history.
chaos-upgrade: redis target/$(last_release)/target/debug/lockstock
	CHAOS_OLD_BINARY=$(CURDIR)/$(lastword $^) cargo test --locked --test chaos -- $(chaos_flags) upgrade

# Installs the peers from Debian, then measures. ONLY='acquire decrement' picks benchmarks.
# Redisson needs Java 17 and Maven, and the current etcd needs Go.
bench: redis postgres
	.ci/debian wrk:wrk etcd:etcd-server webdis:webdis
	bench/build-etcd
	cargo build --release --locked
	python3 -B bench/run.py $(ONLY)

# Rewrites openapi/openapi.json from the handlers.
openapi:
	UPDATE_OPENAPI=1 cargo test --locked --test it the_committed_document

# Redraws docs/dashboard.png.
screenshot: debug $(node_tools)
	node tests/browser/screenshot.js

lint: lint-rust lint-lua lint-shell lint-web lint-python lint-clients

lint-rust:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

lint-lua:
	luacheck --quiet .

lint-shell:
	git grep -lzE '^#!.*\b(ba)?sh$$' -- ':!*.md' ':!*.rs' | xargs -0 shellcheck

lint-web: $(node_tools) $(typescript_tools) $(api_types)
	$(node_tools)/.bin/biome ci --error-on-warnings
	$(node_tools)/.bin/tsc --project tests/browser
	$(node_tools)/.bin/tsc --project tests/action.tsconfig.json

lint-python: $(python_tools)
	$(python_tools)/bin/ruff check --no-cache --line-length 120 --extend-select E501 bench tests/openapi
	$(python_tools)/bin/mypy --strict --cache-dir target/mypy bench

# Building runs tsc and javac with every warning as an error, and lint-web runs Biome on the TypeScript client.
lint-clients: clients $(client_tools)
	$(client_tools)/bin/ruff check --no-cache clients
	$(client_tools)/bin/ruff format --no-cache --check clients
	$(client_tools)/bin/mypy --strict --cache-dir target/mypy-clients clients/python/src clients/tests
	mvn -q -B -f clients/java spotless:check

# Needs actionlint and docker-compose. actionlint checks a local action only where it lies in a repository.
lint-recipes:
	rm -rf target/workflow && git init -q target/workflow && cp -R examples/github target/workflow/.github
	cd target/workflow && actionlint
	actionlint
	docker-compose config --quiet

# Needs Rust's standard library for this target. Zig compiles the dependencies' C code.
lint-macos: $(dist_tools)
	$(with_dist_tools) CARGO_PROFILE_DEV_OPT_LEVEL=0 \
		cargo-zigbuild check --locked --target aarch64-apple-darwin --target-dir target/macos

debug:
	cargo build --locked

clients: $(typescript_tools) $(api_types)
	cd clients/typescript && npx tsc && npx tsc --project test
	mvn -q -B -f clients/java test-compile dependency:build-classpath -Dmdep.outputFile=target/classpath

redis:
	@tests/install-redis

postgres:
	@tests/install-postgres

patroni: postgres $(patroni_tools)
	@.ci/debian etcd:etcd-server faketime:faketime

target/%/target/debug/lockstock:
	mkdir -p target/$* && git archive $* | tar -xC target/$*
	cd target/$* && cargo build --locked

$(node_tools): tests/browser/package-lock.json
	npm ci --prefix tests/browser
	touch $@

# Under root, the tests run Patroni as another user, who cannot read a Python in root's home folder.
$(patroni_tools): tests/chaos/requirements.txt
	.ci/debian /usr/bin/python3:python3
	/usr/bin/python3 -m venv --clear --without-pip $@
	python3 -m pip --python $@/bin/python install --quiet --requirement $<
	touch $@

$(client_tools): clients/tests/requirements.txt
$(dist_tools): packaging/requirements.txt
$(python_tools): tests/openapi/requirements.txt
$(client_tools) $(dist_tools) $(python_tools):
	python3 -m venv $@
	$@/bin/pip install --quiet --requirement $<
	touch $@

# The types of the service's answers, for the TypeScript client and the dashboard.
$(api_types): openapi/openapi.json clients/typescript/package.json
	npm run --silent --prefix clients/typescript generate

$(typescript_tools): clients/typescript/package-lock.json
	npm ci --prefix clients/typescript --ignore-scripts
	touch $@
