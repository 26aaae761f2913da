"""Estimating a model's evidence, and using it."""
