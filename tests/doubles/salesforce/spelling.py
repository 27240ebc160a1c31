"""How REST and Bulk spell a value."""

import json
from decimal import Decimal

from soql import NUMERIC


class Number(str):
    """Digits that go into JSON as they are."""


def number(text, switches):
    """As Java prints a double, but with every digit."""
    value = Decimal(text)
    if abs(value) >= 10 ** 7 and switches.large_numbers == "exponent":
        digits = "".join(map(str, value.as_tuple().digits)).rstrip("0")
        return f"{'-' * (value < 0)}{digits[0]}.{digits[1:] or 0}E{value.adjusted()}"
    whole, _, fraction = f"{value:f}".partition(".")
    fraction = fraction.rstrip("0") or "0" * (switches.whole_numbers == "point_zero")
    return f"{whole}.{fraction}" if fraction else whole


def spell(value, kind, switches, utc):
    if value is None or isinstance(value, bool):
        return value
    if kind in NUMERIC:
        return Number(value if kind in ("int", "long") else number(value, switches))
    if kind == "datetime":
        return f"{value}.000{utc}"
    if kind == "time":
        return value + switches.time_suffix
    return switches.multipicklist_separator.join(value) if isinstance(value, list) else value


def to_json(value):
    if isinstance(value, dict):
        return "{" + ",".join(f'"{key}":{to_json(item)}' for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def to_csv(value, switches):
    if value is None:
        return '""' if switches.bulk_nulls == "quoted" else ""
    return '"' + (str(value).lower() if isinstance(value, bool) else value.replace('"', '""')) + '"'
