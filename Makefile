PYTHON ?= python3

.PHONY: demo test lint

demo: .venv-demo/installed
	.venv-demo/bin/polypseg demo

test: .venv/installed
	.venv/bin/pytest -q

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The demo has its own environment, so that it need not wait for PyTorch.
.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable ".[train,web,dev]"
	touch $@
