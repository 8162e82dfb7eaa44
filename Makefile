PYTHON ?= python3
PORT ?= 8000
UV := .tools/bin/uv
RUN := $(UV) run --frozen

.PHONY: run install test lint bench up cluster down

run: $(UV) ## The demo: API and worker on SQLite, with generated data
	$(RUN) --no-dev penchant demo --port $(PORT)

install: $(UV) ## Only set up .venv/bin/penchant
	$(RUN) --no-dev penchant --version

test: $(UV) ## DATA=folder adds the tests on public data sets
	$(RUN) pytest -n auto $(if $(DATA),--data=$(DATA))

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports --no-logo

bench: $(UV) ## Needs DATA=folder; see docs/benchmarks.md
	$(RUN) --group bench python -m benchmarks $(DATA) $(if $(ONLY),--only $(ONLY)) $(if $(REPEATS),--repeats $(REPEATS))

up: .env ## PostgreSQL, Redis, API and worker in containers
	docker compose up --build --detach --wait api worker
	@echo '. ./.env && curl -H "Authorization: Bearer $$PENCHANT_ADMIN_KEY" http://127.0.0.1:$${PENCHANT_PORT:-8000}/status'

cluster: .env ## The same, with retrains on two Dask workers
	grep -q '^PENCHANT_DASK_SCHEDULER=' .env || printf '%s\n' COMPOSE_PROFILES=cluster PENCHANT_DASK_SCHEDULER=tcp://dask-scheduler:8786 >> .env
	docker compose up --build --detach --wait dask-worker
	$(MAKE) up

down:
	docker compose down

.env:
	umask 077 && $(PYTHON) -c 'import secrets; print(*(f"{name}={secrets.token_hex(24)}" for name in ("PENCHANT_ADMIN_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD")), sep="\n")' > $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet 'uv==0.14.*'

.DELETE_ON_ERROR:
