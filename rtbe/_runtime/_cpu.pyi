AVAILABLE: tuple[str, ...]
NAME: str
LEVEL: int
