"""The record format: standard TFRecords, each a `tf.train.Example` of several documents.

    rows    int64 list   each document's row in documents.parquet
    tokens  bytes list   each document's token ids, as little-endian int32
    labels  bytes list   each document's label numbers, from 1, as little-endian int32

The bytes are written here, so that sharding need not import TensorFlow.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import IO

import google_crc32c

DOCUMENTS_PER_RECORD = 64
_HEADER = struct.Struct("<QI")  # a record's length, and the checksum of that
_CHECKSUM_BYTES = 4

# Field numbers in TensorFlow's example.proto and feature.proto, as MESSAGE_FIELD.
_EXAMPLE_FEATURES = 1
_FEATURES_ENTRY = 1
_ENTRY_KEY, _ENTRY_VALUE = 1, 2
_FEATURE_BYTES_LIST, _FEATURE_INT64_LIST = 1, 3
_LIST_VALUE = 1

# The wire format of protocol buffers.
_WIRE_TYPE_BITS = 3
_LENGTH_DELIMITED = 2
_VARINT_BITS = 7  # of a number in each byte
_VARINT_MASK = 0x7F
_VARINT_CONTINUES = 0x80

# A TFRecord masks its checksums by rotating them and adding a constant.
_CRC_ROTATION = 15
_CRC_MASK_DELTA = 0xA282EAD8
_UINT32_MASK = 0xFFFFFFFF


def encode_record(rows: Iterable[int], tokens: Iterable[bytes], labels: Iterable[bytes]) -> bytes:
    """Encode some documents as one TFRecord. Each argument has one item for each document."""
    features = {
        b"labels": _bytes_feature(labels),
        b"rows": _int64_feature(rows),
        b"tokens": _bytes_feature(tokens),
    }
    entries = [
        _field(_FEATURES_ENTRY, _field(_ENTRY_KEY, name) + _field(_ENTRY_VALUE, feature))
        for name, feature in features.items()
    ]
    example = _field(_EXAMPLE_FEATURES, b"".join(entries))
    length = struct.pack("<Q", len(example))
    return b"".join([length, _masked_checksum(length), example, _masked_checksum(example)])


def read_records(file: IO[bytes]) -> Iterator[bytes]:
    """Yield each record's `tf.train.Example`, from a file whose hash has been checked."""
    while header := file.read(_HEADER.size):
        length, _ = _HEADER.unpack(header)
        yield file.read(length + _CHECKSUM_BYTES)[:length]


def _bytes_feature(values: Iterable[bytes]) -> bytes:
    bytes_list = b"".join(_field(_LIST_VALUE, value) for value in values)
    return _field(_FEATURE_BYTES_LIST, bytes_list)


def _int64_feature(values: Iterable[int]) -> bytes:
    packed = b"".join(map(_varint, values))
    return _field(_FEATURE_INT64_LIST, _field(_LIST_VALUE, packed))


def _field(number: int, payload: bytes) -> bytes:
    """Encode a length-delimited protocol buffer field."""
    tag = (number << _WIRE_TYPE_BITS) | _LENGTH_DELIMITED
    return _varint(tag) + _varint(len(payload)) + payload


def _varint(number: int) -> bytes:
    """Encode a non-negative integer in as few bytes as it needs, the lowest bits first."""
    encoded = bytearray()
    while number > _VARINT_MASK:
        encoded.append((number & _VARINT_MASK) | _VARINT_CONTINUES)
        number >>= _VARINT_BITS
    encoded.append(number)
    return bytes(encoded)


def _masked_checksum(payload: bytes) -> bytes:
    crc = google_crc32c.value(payload)
    rotated = (crc >> _CRC_ROTATION) | (crc << (32 - _CRC_ROTATION))
    return struct.pack("<I", (rotated + _CRC_MASK_DELTA) & _UINT32_MASK)
