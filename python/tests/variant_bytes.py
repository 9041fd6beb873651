"""A reader of the Variant encoding that shares nothing with Dally's, to check its values by."""

import struct
from decimal import Decimal

_CLOCKS = {11: "date", 12: "instant", 13: "local", 17: "time", 18: "instant ns", 19: "local ns"}


def _numbers(data, start, width, count):
    places = range(start, start + width * count, width)
    return [int.from_bytes(data[at : at + width], "little") for at in places]


def _names(metadata):
    """Also where the metadata ends."""
    width = (metadata[0] >> 6) + 1
    (count,) = _numbers(metadata, 1, width, 1)
    start = 1 + width * (count + 2)
    ends = [start + offset for offset in _numbers(metadata, 1 + width, width, count + 1)]
    return [metadata[ends[at] : ends[at + 1]].decode() for at in range(count)], ends[-1]


def _primitive(kind, data):
    def signed(start, width):
        return int.from_bytes(data[start : start + width], "little", signed=True)

    match kind:
        case 0 | 1 | 2:
            return ("constant", [None, True, False][kind])
        case 3 | 4 | 5 | 6:
            return ("exact", signed(0, 1 << kind - 3))
        case 8 | 9 | 10:
            return ("exact", Decimal(f"{signed(1, 4 << kind - 8)}e-{data[0]}"))
        case 7:
            return ("double", *struct.unpack_from("<d", data))
        case 14:
            return ("float", *struct.unpack_from("<f", data))
        case 15 | 16:
            return ("binary" if kind == 15 else "string", data[4 : 4 + signed(0, 4)])
        case 20:
            return ("uuid", data[:16])
    return (_CLOCKS[kind], signed(0, 4 if kind == 11 else 8))


def _value(names, data):
    basic, details = data[0] & 3, data[0] >> 2
    if basic < 2:
        return ("string", data[1 : 1 + details]) if basic else _primitive(details, data[1:])
    id_width = (details >> 2 & 3) + 1 if basic == 2 else 0
    count_width, width = 4 if details & (16 if basic == 2 else 4) else 1, (details & 3) + 1
    (count,) = _numbers(data, 1, count_width, 1)
    offsets = 1 + count_width + count * id_width
    values = data[offsets + (count + 1) * width :]
    items = [_value(names, values[at:]) for at in _numbers(data, offsets, width, count)]
    if basic == 3:
        return items
    ids = _numbers(data, 1 + count_width, id_width, count)
    return {names[place]: item for place, item in zip(ids, items, strict=True)}


def meaning(metadata, value=None):
    """Equal for Variants that the specification calls equal. `value` may follow the metadata."""
    names, end = _names(metadata)
    return _value(names, metadata[end:] if value is None else value)


def meanings(column):
    return [row and meaning(**row) for row in column.to_pylist()]
