"""Finding damage before HDF5 meets it: it keeps text unchecked, and can loop for ever on it."""

import hashlib
import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

_MARKER = b"\nriskts sha256 "
_SEAL_BYTES = len(_MARKER) + 2 * hashlib.sha256().digest_size
_BLOCK_BYTES = 1 << 22

# From the HDF5 file format: a global heap, which holds text, and each object in it.
_HEAP_SIGNATURE = b"GCOL\x01\0\0\0"
_HEAP_HEADER = struct.Struct("<8xQ")  # its size
_OBJECT_HEADER = struct.Struct("<H6xQ")  # its number and size


def sealed(content: bytes) -> bytes:
    """`content` and then its checksum. HDF5 ignores that, and drops it when it edits the file."""
    return content + _MARKER + hashlib.sha256(content).hexdigest().encode()


def is_damaged(file: BinaryIO) -> bool:
    """By its checksum or, if it has none, by whether HDF5 could step through its text."""
    size = file.seek(0, io.SEEK_END)
    file.seek(max(0, size - _SEAL_BYTES))
    _, marker, checksum = file.read().rpartition(_MARKER)
    if not marker:
        return not all(_heap_ends(file, start) for start in _heap_starts(file, size))
    digest, length = hashlib.sha256(), size - _SEAL_BYTES
    file.seek(0)
    for start in range(0, length, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, length - start)))
    return checksum != digest.hexdigest().encode()


def _heap_starts(file: BinaryIO, size: int) -> Iterator[int]:
    for start in range(0, size, _BLOCK_BYTES):
        file.seek(start)
        block = file.read(_BLOCK_BYTES + len(_HEAP_SIGNATURE) - 1)
        yield from (start + found.start() for found in re.finditer(_HEAP_SIGNATURE, block))


def _heap_ends(file: BinaryIO, start: int) -> bool:
    """Whether the heap's objects, taken one after another, lead to its end."""
    try:
        file.seek(start)
        (size,) = _HEAP_HEADER.unpack(file.read(_HEAP_HEADER.size))
        left = size - _HEAP_HEADER.size
        while left >= _OBJECT_HEADER.size:
            file.seek(start + size - left)
            number, length = _OBJECT_HEADER.unpack(file.read(_OBJECT_HEADER.size))
            if number == 0:  # the free space, which comes last
                return bool(length == left)
            left -= _OBJECT_HEADER.size + length + -length % 8
    except struct.error:  # past the end of the file
        return False
    return bool(left >= 0)
