"""``python -m evidens``."""

from .cli import main

raise SystemExit(main())
