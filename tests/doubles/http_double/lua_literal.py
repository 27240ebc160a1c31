"""Writes values as Lua source, which keeps what JSON would lose: int64, integer against float, NaN and raw bytes."""

import re

NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
SPECIAL_FLOATS = {"nan": "(0/0)", "inf": "(1/0)", "-inf": "(-1/0)"}


def quote(data):
    return '"' + NEEDS_ESCAPE.sub(lambda match: b"\\x%02x" % match[0][0], data).decode() + '"'


def dumps(value):
    if value is None:
        return "null"  # A global, so the reader chooses between nil and a marker.
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        if value >= 1 << 63:
            return f'{{unsigned="{value}"}}'
        return "(1<<63)" if value == -1 << 63 else str(value)  # Lua reads the least integer's digits as a float.
    if isinstance(value, float):
        return SPECIAL_FLOATS.get(repr(value), repr(value))
    if isinstance(value, str):
        return quote(value.encode(errors="surrogateescape"))
    if isinstance(value, bytes):
        return f"{{binary={quote(value)}}}"
    if isinstance(value, dict):
        return "{" + ",".join(f"[{dumps(key)}]={dumps(item)}" for key, item in value.items()) + "}"
    return "{" + ",".join(map(dumps, value)) + "}"
