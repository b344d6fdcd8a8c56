class MaskCache:
    capacity: int
    value_size: int
    def __init__(self, n_features: int, value_size: int, limit: int) -> None: ...
