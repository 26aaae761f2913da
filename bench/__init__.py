"""Benchmarks against peer libraries. Run ``python -m bench --help``."""
