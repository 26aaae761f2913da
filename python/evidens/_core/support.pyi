from .._support.types import Numbers

MAX_SCAN_COLUMNS: int

def scan(table: Numbers, columns: int) -> list[tuple[float, float, float, float]]: ...
