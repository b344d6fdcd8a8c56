"""Fuzz `rtbe.load`. An input is the number of a seed model, then edits to make to it.

The edited parts are sealed again with the right checksums, as an attacker would, so that what refuses
them is the validation in front of the compiled code. Only edits to the zip's own bytes come after that.
"""

import io
import json
import struct
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["rtbe"]):
    import rtbe
    from rtbe import options
    from rtbe.bias import sample
    from rtbe.inputs import schema as inputs
    from rtbe.scorers import _kernel, head
    from rtbe.storage import archive

from .exercise import exercise

EDIT = struct.Struct("<BBHB")  # what to do, to which part, where in it, and with what
NUMBERS = [
    0,
    1,
    -1,
    2,
    3,
    4,
    8,
    17,
    64,
    1000,
    10**6,
    2**31,
    2**34,
    2**62,
    -(2**63),
    0.0,
    0.5,
    -0.5,
    1.0,
    -1.0,
]
NUMBERS += [1e-320, 1e-150, 1e-9, 1e9, 1e38, -1e38, 1e149, 1e200, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]
DTYPES = ["<f8", "<f4", ">f8", "<f2", "<i8", ">i8", "<i4", "<u8", "|u1", "|b1"]
VALUES = [
    *NUMBERS,
    10**400,
    None,
    True,
    False,
    "",
    "x",
    "\ud800",
    [],
    [[]],
    [0],
    [[0, 1]],
    {},
    *DTYPES,
    "<U1",
    "|O",
]
VALUES += [*_kernel.KERNELS, *head.SCHEMES, *head.RULES, *head.LINKS, *inputs.FEATURE_KINDS]
VALUES += [*options.STRATEGIES, *sample.LOSSES, "float32", "float64"]
FIELDS = inputs.Feature._fields + inputs.Column._fields
SEEDS = [dict(np.load(path)) for path in sorted(Path("models").glob("*.rtbe"))]
FOLDER = tempfile.TemporaryDirectory()


def pick(choices, number):
    return choices[number % len(choices)]


def places(node):
    """Every container and key in a JSON tree."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def copied(value):
    return json.loads(json.dumps(value))


def edit_metadata(metadata, action, donor, where, what):
    node, key = pick(list(places(metadata)), where)
    if action < 3:
        node[key] = copied(pick(VALUES, what))
    elif action == 3 and len(list(places(metadata))) > 1 and node is not metadata:
        del node[key]
    elif action == 4 and isinstance(node, list):
        node.append(copied(node[key]))
    elif action == 5 and isinstance(node, dict) and node is not metadata:
        node[pick(FIELDS, donor)] = copied(pick(VALUES, what))
    else:
        other = json.loads(pick(SEEDS, donor)["metadata"].tobytes())
        section = pick(list(other), what)
        metadata[section] = other[section]


def edit_array(arrays, action, part, where, what):
    name = pick(sorted(arrays), part)
    array = np.array(arrays[name])
    axis = where % array.ndim if array.ndim else None
    if action < 2 and array.size:
        array.flat[where % array.size if action else slice(None)] = np.array(pick(NUMBERS, what)).astype(
            array.dtype
        )
    elif action == 2:
        array = (array * np.array(pick(NUMBERS, what))).astype(array.dtype)
    elif action == 3 and array.ndim:  # every axis of this length, in all the arrays, so that they still agree
        old = array.shape[axis]
        for other, values in arrays.items():
            arrays[other] = np.resize(values, [what % 40 if size == old else size for size in values.shape])
        return
    elif action == 4 and array.ndim:
        array = np.resize(array, [what % 40 if i == axis else size for i, size in enumerate(array.shape)])
    elif action == 5:
        array = pick([array.T, array.ravel(), array[np.newaxis], array.astype(pick(DTYPES, what))], where)
    elif action == 6 and len(arrays) > 1:
        del arrays[name]
        return
    else:
        donor = pick(SEEDS, what)
        family = pick(sorted(donor), where).partition(".")[0]
        arrays |= {key: value for key, value in donor.items() if key.partition(".")[0] == family}
        return
    arrays[name] = array


def sealed(arrays, header_edits):
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    arrays["checksum"] = np.array(archive.checksum(arrays))
    members = {}
    for name, array in arrays.items():
        np.save(member := io.BytesIO(), array)
        members[name] = bytearray(member.getvalue())
    for part, where, what in header_edits:
        members[pick(sorted(members), part)][where % 128] = what
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        for name, content in members.items():
            zipped.writestr(zipfile.ZipInfo(f"{name}.npy"), content)
    return bytearray(file.getvalue())


def damaged(data):
    arrays = dict(pick(SEEDS, data[0] if data else 0))
    metadata = json.loads(arrays["metadata"].tobytes())
    del arrays["metadata"], arrays["checksum"]
    header_edits, zip_edits = [], []
    for action, *edit in EDIT.iter_unpack(data[1 : 1 + (len(data) - 1) // EDIT.size * EDIT.size]):
        action %= 17
        if action < 7:
            edit_metadata(metadata, action, *edit)
        elif action < 15:
            edit_array(arrays, action - 7, *edit)
        else:
            (header_edits if action == 15 else zip_edits).append(edit)
    arrays.pop("checksum", None)
    content = sealed(
        arrays | {"metadata": np.frombuffer(json.dumps(metadata).encode(), np.uint8)}, header_edits
    )
    for part, where, what in zip_edits:  # mostly in the directory, at the end
        content[-1 - where % (len(content) if part % 4 == 0 else min(len(content), 1000))] = what
    return content


def try_one(data):
    path = Path(FOLDER.name, "model")
    path.write_bytes(damaged(data))
    try:
        model = rtbe.load(path)
    except ValueError:
        return
    exercise(model)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    atheris.Setup([*sys.argv, f"-max_len={1 + 5 * EDIT.size}", "-len_control=0"], try_one)
    atheris.Fuzz()
