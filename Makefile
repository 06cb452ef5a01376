.PHONY: demo test docs setup lint

demo test docs setup:
	python3 run.py $@

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.ci/check-package
