"""A strict protocol buffer decoder, written from the encoding's rules rather than from bpfprof's.

A schema maps a field's number to its name and type. A type is a schema or one of the words below,
and a type in a list is repeated. Any other field, wire type or repetition fails an assertion.
"""
import struct

VARINT, FIXED64, SIZED = 0, 1, 2
WIRE_TYPES = {"uint": VARINT, "int": VARINT, "fixed": FIXED64, "double": FIXED64}


class Message(dict):
    """Fields by name, also as attributes. Absent ones are None, or empty if they are repeated."""

    __getattr__ = dict.__getitem__


def take_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    value |= data[at] << shift
    assert value < 1 << 64
    return value, at + 1


def take_raw(data, at, wire_type):
    if wire_type == VARINT:
        return take_varint(data, at)
    length, at = take_varint(data, at) if wire_type == SIZED else (8, at)
    assert at + length <= len(data), "a field runs past the end of its message"
    return data[at : at + length], at + length


def unpacked(data):
    values, at = [], 0
    while at < len(data):
        value, at = take_varint(data, at)
        values.append(value)
    return values


CONVERSIONS = {
    "uint": int,
    "int": lambda raw: raw - (raw >> 63 << 64),
    "fixed": lambda raw: int.from_bytes(raw, "little"),
    "double": lambda raw: struct.unpack("<d", raw)[0],
    "bytes": bytes,
    "text": bytes.decode,
    "packed": unpacked,
}


def decode(data, schema):
    message = Message({name: [] if type(kind) is list else None for name, kind in schema.values()})
    at = 0
    while at < len(data):
        tag, at = take_varint(data, at)
        assert tag >> 3 in schema, f"field {tag >> 3} is none of {list(message)}"
        name, kind = schema[tag >> 3]
        is_repeated = type(kind) is list
        kind = kind[0] if is_repeated else kind
        is_nested = type(kind) is dict
        assert tag & 7 == (SIZED if is_nested else WIRE_TYPES.get(kind, SIZED)), name
        raw, at = take_raw(data, at, tag & 7)
        value = decode(raw, kind) if is_nested else CONVERSIONS[kind](raw)
        if is_repeated:
            message[name].append(value)
        else:
            assert message[name] is None, f"{name} is given twice"
            message[name] = value
    return message
