"""The record format: standard TFRecords, each a `tf.train.Example` of several documents.

    rows    int64 list   each document's row in documents.parquet
    tokens  bytes list   each document's token ids, as little-endian int32
    labels  bytes list   each document's label numbers, from 1, as little-endian int32

TensorFlow's own classes are not used, since importing them takes longer than most sharding.
"""

import struct
from collections.abc import Iterable, Iterator
from functools import cache
from typing import IO, Any

import google_crc32c

DOCUMENTS_PER_RECORD = 64
_HEADER = struct.Struct("<QI")  # a record's length, and the checksum of that
_CHECKSUM_BYTES = 4

# As much of TensorFlow's example.proto as the records use. On the wire, its map is a list.
_SCHEMA = """
name: "textclf/example.proto"  package: "textclf"  syntax: "proto3"
message_type { name: "Example"  field { name: "features"  number: 1  type_name: "Features" } }
message_type {
  name: "Features"  field { name: "feature"  number: 1  type_name: "Entry"  label: LABEL_REPEATED }
}
message_type {
  name: "Entry"
  field { name: "key"  number: 1  type: TYPE_STRING }
  field { name: "value"  number: 2  type_name: "Feature" }
}
message_type {
  name: "Feature"
  field { name: "bytes_list"  number: 1  type_name: "BytesList" }
  field { name: "int64_list"  number: 3  type_name: "Int64List" }
}
message_type {
  name: "BytesList"  field { name: "value"  number: 1  type: TYPE_BYTES  label: LABEL_REPEATED }
}
message_type {
  name: "Int64List"  field { name: "value"  number: 1  type: TYPE_INT64  label: LABEL_REPEATED }
}
"""

# A TFRecord masks its checksums by rotating them and adding a constant.
_CRC_ROTATION = 15
_CRC_MASK_DELTA = 0xA282EAD8
_UINT32_MASK = 0xFFFFFFFF


def encode_record(rows: Iterable[int], tokens: Iterable[bytes], labels: Iterable[bytes]) -> bytes:
    """Encode some documents as one TFRecord. Each argument has one item for each document."""
    features = {
        "labels": {"bytes_list": {"value": labels}},
        "rows": {"int64_list": {"value": rows}},
        "tokens": {"bytes_list": {"value": tokens}},
    }
    entries = [{"key": name, "value": feature} for name, feature in features.items()]
    example = _example_class()(features={"feature": entries}).SerializeToString()
    length = struct.pack("<Q", len(example))
    return b"".join([length, _masked_checksum(length), example, _masked_checksum(example)])


def read_records(file: IO[bytes]) -> Iterator[bytes]:
    """Yield each record's `tf.train.Example`, from a file whose hash has been checked."""
    while header := file.read(_HEADER.size):
        length, _ = _HEADER.unpack(header)
        yield file.read(length + _CHECKSUM_BYTES)[:length]


def decode_tokens(example: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the row and the token ids of each document in one of those."""
    features = {e.key: e.value for e in _example_class().FromString(example).features.feature}
    return zip(features["rows"].int64_list.value, features["tokens"].bytes_list.value, strict=True)


@cache
def _example_class() -> Any:
    from google.protobuf import descriptor_pb2, message_factory, text_format

    schema = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["textclf.Example"]


def _masked_checksum(payload: bytes) -> bytes:
    crc = google_crc32c.value(payload)
    rotated = (crc >> _CRC_ROTATION) | (crc << (32 - _CRC_ROTATION))
    return struct.pack("<I", (rotated + _CRC_MASK_DELTA) & _UINT32_MASK)
