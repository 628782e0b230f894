PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed
unexport PYTHONDONTWRITEBYTECODE  # or each process that a test starts compiles the project again

.PHONY: demo serve test lint format bench pins

demo: $(INSTALLED)  ## Ingest a sample shop, and compare its lists without and with the guard
	@$(BIN)/recsys-plugin demo

serve: $(INSTALLED)  ## Serve the demo's shop
	RECSYS_HOME=demo/home $(BIN)/recsys-plugin serve

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(INSTALLED)  ## make bench DATA=FOLDER; docs/performance.md says what the folder holds
	@test -n "$(DATA)" || { echo "Name the photos' folder: make bench DATA=FOLDER"; exit 2; }
	$(BIN)/python -m benchmarks "$(DATA)"

pins: $(INSTALLED)  ## Record the installed versions. PyTorch chooses its own CUDA packages.
	$(BIN)/pip list --format=freeze --exclude-editable | grep -Eiv '^(nvidia|cuda|triton|pip=|setuptools=)' > constraints.txt

.venv/pyvenv.cfg: .python-version
	@echo "Installing into .venv: about 3 GB of packages on Linux, most of it PyTorch's CUDA build. Models take about 0.9 GB more."
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
