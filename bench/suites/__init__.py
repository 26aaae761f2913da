"""One module per area, each with a generator ``rows()``."""
