PYTHON ?= python3

.PHONY: demo test test-oldest lint notebook

demo: .venv-demo/installed
	.venv-demo/bin/polypseg demo

test: .venv/installed
	.venv/bin/pytest -q

# The same tests, with each dependency at the lowest version that pyproject.toml allows.
test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest -q

# The example, run in a scratch folder on a wheel that is installed there.
notebook: .venv/installed
	venv="$$PWD/.venv/bin" && scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	"$$venv/python" -m pip install --quiet --no-deps --target "$$scratch/site" . && \
	cp examples/own_network.ipynb "$$scratch" && cd "$$scratch" && \
	PYTHONPATH="$$scratch/site" PATH="$$venv:$$PATH" jupyter execute own_network.ipynb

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
	.venv/bin/python -m pip install --quiet --editable ".[train,web,cluster,dicom,dev]"
	touch $@

.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > .venv-oldest/oldest.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/oldest.txt --editable ".[train,web,cluster,dicom,dev]"
	touch $@
