from .forest import Forest
def floor_of_shares(forest, n_classes):
    return 0.5 / len(forest.roots) / n_classes
def slope_of(forest, n_classes):
    return 0.5 if n_classes == 2 else 1.0
