"""Walks a stripe's nodes and rebuilds its columns."""

from types import SimpleNamespace as Record

from cursor import require, same
from flat_maps import read_flat_map
from schema import Field
from shapes import UNIT, Some, field_shape, field_value, optional
from streams import Stripe


class Nodes:
    def __init__(self, stripe: Stripe, header: Record) -> None:
        self.stripe = stripe
        self.pages = stripe.pages(header, "NodePage")
        self.count = 0

    def next(self) -> tuple[Record, Record, Record | None]:
        """Returns the next node's page, `Stream` and `FlatMap`."""
        node = self.count
        self.count += 1
        page = self.pages[node // 32]
        flat = next((flat for flat in page.maps if flat.node == node), None)
        return page, page.streams[node % 32], flat

    def presence(self, entry: Record, page: Record, visible: list[bool]) -> list[bool]:
        if entry.head_length == 0:
            require(all(visible), "a hidden row is present")
            return visible
        present = [bool(row) for row in self.stripe.column(entry, page, optional(UNIT))]
        require(all(map(bool.__le__, present, visible)), "a hidden row is present")
        self.stripe.seen.add("presence stream")
        return present

    def dictionaries(self, field: Field) -> dict[int, list]:
        found = []
        for type_ in field.type.walk():
            if type_.name == "dictionary":
                page, entry, _ = self.next()
                values = Field("", type_.parameters[1], nullable=True)
                shape = field_shape(values)
                stored = self.stripe.stream(
                    entry, page, shape, values.type, is_dictionary=True
                )
                found.append((id(type_), values, stored))
        # Last first, since a dictionary's values may use a later one.
        result: dict[int, list] = {}
        for key, values, stored in reversed(found):
            result[key] = [field_value(values, value, result) for value in stored]
        return result

    def column(self, field: Field, within_nullable: bool, visible: list[bool]) -> list:
        page, entry, flat = self.next()
        nullable = field.nullable or within_nullable
        if field.type.name == "struct":
            present = self.presence(entry, page, visible)
            members = [self.column(f, nullable, present) for f in field.type.fields]
            return [tuple(row) if bit else None for bit, *row in zip(present, *members)]
        field = Field(field.name, field.type, nullable or flat is not None)
        if flat:
            present = self.presence(entry, page, visible)
            rows = read_flat_map(self.stripe, flat, page, field.type.fields[0])
            stored = [Some(row) if bit else None for bit, row in zip(present, rows)]
            for bit, row in zip(present, rows):
                require(bit or not row, "a null map has entries")
        else:
            stored = self.stripe.column(entry, page, field_shape(field), field.type)
        for bit, row in zip(visible, stored):
            require(bit or row is None, "a hidden row is present")
        dictionaries = self.dictionaries(field)
        return [field_value(field, row, dictionaries) for row in stored]


def read_columns(stripe: Stripe, header: Record, fields: list[Field]) -> list[list]:
    nodes = Nodes(stripe, header)
    columns = [nodes.column(field, False, [True] * stripe.rows) for field in fields]
    same(sum(len(page.streams) for page in nodes.pages), nodes.count, "the node count")
    for page in nodes.pages:
        page.bounds.finish()
    return columns
