# `make run` and `make test` need only Rust and a C compiler. `.ci/run` installs what the other targets need.

.PHONY: run test test-api lint lint-rust lint-lua lint-shell redis

# Builds and serves on the embedded store. Flags go in ARGS: make run ARGS='--redis-url redis://localhost'
run:
	cargo run --release --locked -- serve $(ARGS)

# Every test that needs nothing but Redis. LOCKSTOCK_TEST_REDIS names another server binary.
test: redis
	cargo test --locked

# The tests of the HTTP API alone, on both stores.
test-api: redis
	cargo test --locked --test it api::

lint: lint-rust lint-lua lint-shell

lint-rust:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

lint-lua:
	luacheck --quiet .

lint-shell:
	git grep -lzE '^#!.*\b(ba)?sh$$' -- ':!*.md' ':!*.rs' | xargs -0 shellcheck

redis:
	@tests/install-redis

.PHONY: test-command lint-recipes

# `lockstock run` on a terminal, the recipes and the README's session. Needs tmux, curl, jq and sqlite3.
test-command: redis
	cargo test --locked --test it cli:: -- --ignored

# Needs actionlint and docker-compose. actionlint checks a local action only where it lies in a repository.
lint-recipes:
	rm -rf target/workflow && git init -q target/workflow && cp -R examples/github target/workflow/.github
	cd target/workflow && actionlint
	docker-compose config --quiet

.PHONY: debug openapi screenshot test-browser test-memory test-openapi lint-web lint-python
node_tools := tests/browser/node_modules
python_tools := target/tools/python

debug:
	cargo build --locked

# Rewrites openapi/openapi.json from the handlers.
openapi:
	UPDATE_OPENAPI=1 cargo test --locked --test it the_committed_document

# Schemathesis and a generated client, against the committed document. Needs Python.
test-openapi: debug $(python_tools)
	tests/openapi/run

# The dashboard and Swagger UI. Needs Node.js, and chromium on PATH or in CHROMIUM.
test-browser: debug $(node_tools)
	node --test --test-concurrency=1 tests/browser/*.test.js

# Floods a service under a memory cap. Needs Linux, and a hard limit of 13,000 open files.
test-memory:
	cargo test --locked --test it operate::memory -- --ignored --nocapture

screenshot: debug $(node_tools)
	node tests/browser/screenshot.js

lint: lint-web lint-python

lint-web: $(node_tools)
	$(node_tools)/.bin/biome ci --error-on-warnings
	$(node_tools)/.bin/tsc --project tests/browser

lint-python: $(python_tools)
	$(python_tools)/bin/ruff check --no-cache tests/openapi

$(node_tools): tests/browser/package-lock.json
	npm ci --prefix tests/browser
	touch $@

$(python_tools): tests/openapi/requirements.txt
	python3 -m venv $@
	$@/bin/pip install --quiet --requirement $<
	touch $@

.PHONY: chaos chaos-quick test-clock

# Breaks each topology under load and checks what callers were told; then shows that the checker catches faults.
# CHAOS=redis,redlock picks configurations, CHAOS_SECONDS the length of a round and CHAOS_SEED its schedule.
chaos: redis
	cargo test --release --locked --test chaos -- --ignored --nocapture --test-threads 1

# The same, short and seeded, from a debug build.
chaos-quick: redis
	CHAOS_SECONDS=15 CHAOS_SEED=1 cargo test --locked --test chaos -- --ignored --nocapture --test-threads 1

# A RedLock node with a fast clock. Needs Linux and libfaketime.
test-clock: redis
	cargo test --locked --test it failure::redlock -- --ignored
