"""Plain NumPy definitions of what the compiled core computes.

Each module has the functions of the ``_core`` submodule of the same name, written as their
formulas. They are the tests' oracle, and ``backend="reference"`` runs the public calls on them.
"""
