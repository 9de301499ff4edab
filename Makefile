PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint cluster-demo chaos bench generate lock

demo: .venv/.installed
	$(BIN)/history-writer demo

test: .venv/.installed
	$(BIN)/pytest $(ARGS)

test-slow: .venv/.installed
	$(BIN)/pytest -m slow $(ARGS)

cluster-demo: .venv/.installed
	$(BIN)/python -m tests.harness.cluster.demo

chaos: .venv/.installed
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.installed
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

generate: .venv/.installed
	$(BIN)/python -m history_operator.resource
	$(BIN)/python -m tests.docs.reference

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" --group dev pyproject.toml -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt \
		-e . --group dev
	$(BIN)/python -m compileall -q worker operator tests
	touch $@
