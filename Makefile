.PHONY: demo test setup lint

demo test setup:
	python3 run.py $@

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.ci/check-package
