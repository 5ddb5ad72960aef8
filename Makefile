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
