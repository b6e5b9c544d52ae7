"""The record format: standard TFRecords, each a `tf.train.Example` of several documents.

    rows    int64 list   each document's row in documents.parquet
    tokens  bytes list   each document's token ids, as little-endian int32
    labels  bytes list   each document's label numbers, from 1, as little-endian int32

The bytes are written here, so that sharding need not import TensorFlow.
"""

import struct
from collections.abc import Iterable

import google_crc32c

DOCUMENTS_PER_RECORD = 64


def encode_record(rows: Iterable[int], tokens: Iterable[bytes], labels: Iterable[bytes]) -> bytes:
    features = {
        b"labels": _field(1, b"".join(_field(1, value) for value in labels)),
        b"rows": _field(3, _field(1, b"".join(map(_varint, rows)))),
        b"tokens": _field(1, b"".join(_field(1, value) for value in tokens)),
    }
    entries = (_field(1, _field(1, name) + _field(2, value)) for name, value in features.items())
    example = _field(1, b"".join(entries))
    length = struct.pack("<Q", len(example))
    return b"".join([length, _checksum(length), example, _checksum(example)])


def _field(number: int, payload: bytes) -> bytes:
    """Encode a length-delimited protocol buffer field."""
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def _checksum(payload: bytes) -> bytes:
    crc = google_crc32c.value(payload)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
