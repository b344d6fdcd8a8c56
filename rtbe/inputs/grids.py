"""Rasters, images and other arrays whose last axis is the columns. The other axes are the *grid*.

A method sees such an array as a table, `Pixels`, and `gridded` gives its results the grid's shape. xarray's
coordinates go round that, and Dask calls it for each block. Neither library is imported unless it is in use.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from math import prod
from operator import getitem
from typing import Any, TypeVar, cast

import numpy as np

from .._runtime.errors import InputError, Part, Place, reworded
from .._runtime.types import Array

Method = TypeVar("Method", bound=Callable[..., Any])
Call = Callable[["Pixels"], Any]  # gives a table with an entry for each row, or a list or tuple of such
COLUMNS = "columns"  # in place of the name of a result's last dimension, if that is the input's own


@dataclass(frozen=True)
class Pixels:
    """The rows of a grid in C order. Whatever its layout, a slice reads little more than those rows."""

    array: Any
    names: Sequence[Any] | None = None  # of the last axis

    @property
    def shape(self) -> tuple[int, int]:
        return prod(self.array.shape[:-1]), self.array.shape[-1]

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        return self._under((), start, max(start, stop))

    def _under(self, index: tuple[int, ...], start: int, stop: int) -> Array:
        """Those of the rows of ``array[index]``."""
        size = max(prod(self.array.shape[len(index) + 1 : -1]), 1)  # the rows in each of its lines
        lines = range(start // size, -(-stop // size) if stop > start else start // size)
        if 0 < stop - start < size:
            parts = [
                self._under((*index, i), max(start - i * size, 0), min(stop - i * size, size)) for i in lines
            ]
            return (np.ma.concatenate if hasattr(parts[0], "mask") else np.concatenate)(parts)
        block = np.asanyarray(self.array[(*index, slice(lines.start, lines.stop))])
        table: Array = block.reshape(prod(block.shape[:-1]), block.shape[-1])
        return table[start - lines.start * size : stop - lines.start * size]


def is_xarray(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("xarray"), "DataArray", ()))


def _is_dask(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_grid(X: Any) -> bool:
    if (ndim := getattr(X, "ndim", 0)) > 2:
        return not hasattr(X, "tocsr")
    return ndim == 2 and type(X) is not np.ndarray and (is_xarray(X) or _is_dask(X))


def flattened(X: Any, *per_row: Any) -> tuple[Any, ...]:
    """The rows as a table, and what has an entry for each, such as labels. Only a grid changes."""
    if not is_grid(X):
        return X, *per_row
    array, names = _parts(X)
    return Pixels(array.compute() if _is_dask(array) else array, names), *(_flat(y, X) for y in per_row)


def gridded(last: str = "output", *, is_lazy: bool = True) -> Callable[[Method], Method]:
    """Lets a method of rows take a grid. `last` names the dimension that its results may have at their end.

    A method that changes its object cannot be lazy.
    """

    def decorate(method: Method) -> Method:
        @wraps(method)
        def over_grid(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
            if not is_grid(X):
                return method(self, X, *args, **kwargs)
            array, names = _parts(X)
            if _is_dask(array) and is_lazy:
                kwargs.pop("progress", None)  # it would be a bar for each block
            call = partial(_call, getattr(self, method.__name__), args, kwargs)
            if not _is_dask(array):
                result = _at_once(array, call, names)
            else:
                result = _lazily(array, call, names) if is_lazy else _at_once(array.compute(), call, names)
            if not is_xarray(X):
                return result
            return _with_coordinates(
                result, X, method.__name__.lstrip("_"), last, getattr(self, "classes_", ())
            )

        return cast("Method", over_grid)

    return decorate


def _call(method: Callable[..., Any], args: Any, kwargs: Any, pixels: Pixels) -> Any:
    return method(pixels, *args, **kwargs)


def _parts(X: Any) -> tuple[Any, list[Any] | None]:
    """The values, and the labels of their last axis."""
    if not is_xarray(X):
        return X, None
    return X.data, X[X.dims[-1]].values.tolist()


def _flat(y: Any, X: Any) -> Any:
    if is_xarray(y) and is_xarray(X) and set(y.dims) >= set(X.dims[:-1]):
        sys.modules["xarray"].align(X, y, join="exact", copy=False, exclude=X.dims[-1:])  # or it raises
        y = y.transpose(*X.dims[:-1], ...)
    grid = tuple(X.shape[:-1])
    if y is None or len(grid) == 1:
        return y
    values = np.asanyarray(y)
    if values.shape[: len(grid)] != grid:
        raise ValueError(
            f"What goes with rows of the shape {X.shape} must have the shape {grid}, not {values.shape}."
        )
    return values.reshape(prod(grid), *values.shape[len(grid) :])


def _arrays(result: Any) -> list[Any]:
    return list(result) if isinstance(result, list | tuple) else [result]


def _like(result: Any, arrays: list[Any]) -> Any:
    """The reverse of `_arrays`."""
    return getattr(result, "_make", type(result))(arrays) if isinstance(result, list | tuple) else arrays[0]


def _at_once(array: Any, call: Call, names: Sequence[Any] | None, origin: Any = 0) -> Any:
    """`origin` is where a block starts in its array."""
    grid = tuple(array.shape[:-1])

    def in_grid(part: Part) -> Part:
        if not isinstance(part, Place) or part.row < 0:
            return part
        index = np.add(origin, np.unravel_index(part.row, grid)).tolist()
        return str(part).replace(f"Row {part.row}", f"The row at {index}", 1)

    try:
        result = call(Pixels(array, names))
    except InputError as error:
        raise reworded(error, in_grid) from None
    return _like(result, [own[:].reshape(*grid, *own.shape[1:]) for own in _arrays(result)])


def _lazily(array: Any, call: Call, names: Sequence[Any] | None) -> Any:
    """One pass gives all of a block's results. The model is in the graph once, as the delayed `call`."""
    dask: Any = sys.modules["dask"]
    # No rows show the results' types, and raise now what would be wrong with every block.
    empty = call(
        Pixels(np.zeros_like(dask.array.utils.meta_from_array(array), shape=(0, array.shape[-1])), names)
    )
    n_axes = array.ndim - 1
    blocks = array.rechunk({n_axes: -1}).map_blocks(
        partial(_block, names),
        dask.delayed(call, traverse=False),
        drop_axis=n_axes,
        meta=np.empty((0,) * n_axes, object),
    )
    results = [
        blocks.map_blocks(
            getitem,
            i,
            new_axis=list(range(n_axes, n_axes + own.ndim - 1)),
            chunks=(*blocks.chunks, *((size,) for size in own.shape[1:])),
            meta=own.reshape((0,) * (n_axes + own.ndim - 1)),
        )
        for i, own in enumerate(table[:] for table in _arrays(empty))
    ]
    return _like(empty, results)


def _block(names: Sequence[Any] | None, block: Array, call: Call, block_info: Any = None) -> list[Array]:
    origin = [start for start, _ in block_info[0]["array-location"][:-1]]
    return _arrays(_at_once(block, call, names, origin))


def _with_coordinates(result: Any, X: Any, name: str, last: str, classes: Any) -> Any:
    if last == COLUMNS:
        return X.copy(deep=False, data=result)
    *dims, bands = X.dims
    kept = {key: coordinate for key, coordinate in X.coords.items() if bands not in coordinate.dims}
    labelled = []
    for i, array in enumerate(_arrays(result)):
        added = ["output", last][2 - (array.ndim - len(dims)) :]
        added = [f"{dim}_" if dim in dims or dim in kept else dim for dim in added]
        labels = {"label": classes[i] if isinstance(classes, list) else classes, "end": ["low", "high"]}
        fits = added and len(labels.get(last, ())) == array.shape[-1]
        coords = kept | {added[-1]: labels[last]} if fits else kept
        own_name = result._fields[i] if hasattr(result, "_fields") else name
        labelled.append(sys.modules["xarray"].DataArray(array, coords, [*dims, *added], own_name))
    return _like(result, labelled)
