"""Plumbing shared by every part: configuration, input checks, log weights and files."""
