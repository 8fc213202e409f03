PYTHON ?= python3
VENV ?= .venv

.PHONY: demo test lint gpu

demo: $(VENV)/installed
	$(VENV)/bin/python run.py --model=RNMSR --dataset=demo

test: $(VENV)/installed
	$(VENV)/bin/python -m pytest

gpu: $(VENV)/installed
	$(VENV)/bin/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'PyTorch sees no GPU')"
	$(VENV)/bin/python -m pytest tests/devices/test_cuda.py
	$(VENV)/bin/python benchmarks/gpu.py
	$(VENV)/bin/python benchmarks/features.py --workloads yoochoose-size

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
