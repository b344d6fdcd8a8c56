"""Named arrays in an uncompressed zip, read without believing any size that the file claims."""

from __future__ import annotations

import io
import math
import zipfile
import zlib

import numpy as np

from .._runtime.types import Array

MAX_FILE_BYTES = 16 << 30
MAX_ARRAYS = 10_000


def write(arrays: dict[str, Array], file: io.BufferedIOBase) -> None:
    arrays = {name: np.asarray(a, np.asarray(a).dtype.newbyteorder("<"), "C") for name, a in arrays.items()}
    np.savez(file, checksum=np.array(checksum(arrays), "<i8"), **arrays)  # type: ignore[arg-type]


def read(file: io.BufferedIOBase) -> dict[str, Array]:
    """The arrays, with the checksum among them. numpy.load would allocate whatever a header asks for."""
    size = file.seek(0, io.SEEK_END)
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GB")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if len(members) > MAX_ARRAYS or any(member.compress_type for member in members):
            raise ValueError("it is compressed or has too many parts: it was altered")
        if sum(member.file_size for member in members) > size:
            raise ValueError("its parts are not of the size that it claims")
        arrays = {
            member.filename.removesuffix(".npy"): _read_array(archive, member, size) for member in members
        }
    if len(arrays) < len(members):
        raise ValueError("it has two parts of one name: it was altered")
    return arrays


def verify(arrays: dict[str, Array]) -> None:
    """Take the checksum out, and compare it with the rest."""
    if arrays.pop("checksum").item() != checksum(arrays):
        raise ValueError("it was altered after saving (the checksum differs)")


def checksum(arrays: dict[str, Array]) -> int:
    """CRC-32 of every name, shape and value. It shows accidents and edits; it is no signature."""
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return total


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo, file_size: int) -> Array:
    with archive.open(member) as part:
        if np.lib.format.read_magic(part) != (1, 0):
            raise ValueError(f"{member.filename!r:.60} is not an array that rtbe writes")
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(part)
        # A length can be huge while the product is 0.
        fits = max(shape, default=0) <= file_size and math.prod(shape) * dtype.itemsize <= member.file_size
        if dtype.kind not in "fiub" or fortran or not fits:
            raise ValueError(f"{member.filename!r:.60} is not numbers, or not of the size that it claims")
        part.seek(0)
        return np.lib.format.read_array(part, allow_pickle=False)
