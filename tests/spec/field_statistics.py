"""The statistics of the fields of a key's values."""

from itertools import pairwise
from types import SimpleNamespace as Record

from cursor import Cursor, require, same
from plans import split
from schema import Field
from stats import bounds, not_null, value_type


def check_field(
    cursor: Cursor, field: Field, values: list, rows: int, seen: set[str]
) -> None:
    tag = cursor.varint()
    if tag == 0:
        seen.add("field statistics that say nothing")
        return
    nulls, has_bounds = divmod(tag - 1, 2)
    valid = not_null(values)
    same(nulls, rows - len(valid), "a field's count of nulls")
    ends = [cursor.sized(), cursor.sized()] if has_bounds else []
    same(ends, bounds(value_type(field.type), valid, seen), "a field's pair of bounds")
    seen.add(f"field statistics of {field.type.name if ends else 'no bounds'}")


def check_field_statistics(
    page: Record, value: Field, keys: list[list], seen: set[str]
) -> None:
    """`keys` has the rows of the stream of each of the page's keys."""
    require(value.type.name == "struct", "statistics of fields that values lack")
    same(
        len(page.field_ends), len(keys), "the number of keys with statistics of fields"
    )
    lengths = [end - start for start, end in pairwise([0, *page.field_ends])]
    for data, rows in zip(split(page.fields, lengths), keys):
        cursor, structs = Cursor(data), not_null(rows)
        for number, field in enumerate(value.type.fields):
            check_field(
                cursor, field, [own[number] for own in structs], len(rows), seen
            )
        cursor.finish()
