"""Preconditioned Crank-Nicolson chains: priors, proposals, the step and its results."""
