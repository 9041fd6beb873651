"""Walks a stripe's nodes and rebuilds its columns."""

from dataclasses import dataclass
from types import SimpleNamespace as Record

from cursor import require, same
from flat_maps import read_flat_map
from schema import Field, Type
from shapes import UNIT, Shape, Some, field_shape, field_value, optional
from stats import stored_bounds
from streams import Stripe
from variants import PATH_MAP, assemble


@dataclass
class Node:
    """What the bounds of stripes, indexes and the row copy are checked against."""

    entry: Record
    bounds: list[bytes]
    type: Type
    is_flat: bool
    # False for a dictionary's values, which have none of what follows.
    by_row: bool
    # As if every struct had a stream, and no map were flat.
    shape: Shape
    stored: list
    # What `stored` stands for.
    values: list
    is_variant: bool = False


def count_nodes(fields: list[Field]) -> int:
    return len(fields) + sum(
        count_nodes(field.type.fields)
        if field.type.name == "struct" and not field.by_path
        else sum(type_.name == "dictionary" for type_ in field.type.walk())
        for field in fields
    )


class Nodes:
    def __init__(self, stripe: Stripe, header: Record) -> None:
        self.stripe = stripe
        self.pages = stripe.pages(header, "NodePage")
        self.found: list[Node] = []

    def next(self, type_: Type, by_row: bool) -> tuple[Node, Record, Record | None]:
        """Returns the next node, yet to be filled, with its page and `FlatMap`."""
        number = len(self.found)
        page = self.pages[number // 32]
        entry = page.streams[number % 32]
        flat = next((flat for flat in page.maps if flat.node == number), None)
        bounds = stored_bounds(entry, page.bounds.data)
        self.found.append(Node(entry, bounds, type_, bool(flat), by_row, UNIT, [], []))
        return self.found[-1], page, flat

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
                node, page, _ = self.next(type_.parameters[1], by_row=False)
                values = Field("", type_.parameters[1], nullable=True)
                shape = field_shape(values)
                stored = self.stripe.stream(
                    node.entry, page, shape, values.type, is_dictionary=True
                )
                found.append((id(type_), values, stored))
        # Last first, since a dictionary's values may use a later one.
        result: dict[int, list] = {}
        for key, values, stored in reversed(found):
            result[key] = [field_value(values, value, result) for value in stored]
        return result

    def column(self, field: Field, within_nullable: bool, visible: list[bool]) -> list:
        node, page, flat = self.next(PATH_MAP if field.by_path else field.type, True)
        nullable, node.is_variant = field.nullable or within_nullable, field.by_path
        field = Field(field.name, node.type, nullable)
        if field.type.name == "struct":
            present = self.presence(node.entry, page, visible)
            members = [self.column(f, nullable, present) for f in field.type.fields]
            node.shape = optional(UNIT)
            node.stored = [Some(()) if bit else None for bit in present]
            node.values = [tuple(r) if b else None for b, *r in zip(present, *members)]
            return node.values
        node.shape = field_shape(field)
        if flat:
            same(bool(flat.is_variant), node.is_variant, "is_variant")
            present = self.presence(node.entry, page, visible)
            rows = read_flat_map(self.stripe, flat, page, field.type.fields[0])
            for bit, row in zip(present, rows):
                require(bit or not row, "a null map has entries")
                require(bit or nullable, "a required map is null")
            wrapped = [Some(row) if bit else None for bit, row in zip(present, rows)]
            node.stored = wrapped if nullable else rows
        else:
            node.stored = self.stripe.column(node.entry, page, node.shape, field.type)
        for bit, row in zip(visible, node.stored):
            require(bit or row is None, "a hidden row is present")
        dictionaries = self.dictionaries(field)
        node.values = [field_value(field, row, dictionaries) for row in node.stored]
        if not node.is_variant:
            return node.values
        seen = self.stripe.seen
        seen.add(f"a {'flat' if flat else 'plain'} Variant")
        if within_nullable:
            seen.add("a Variant within a struct")
        return [None if row is None else assemble(row, seen) for row in node.values]


def read_columns(
    stripe: Stripe, header: Record, fields: list[Field]
) -> tuple[list[list], list[Node]]:
    nodes = Nodes(stripe, header)
    columns = [nodes.column(field, False, [True] * stripe.rows) for field in fields]
    count = sum(len(page.streams) for page in nodes.pages)
    same(count, count_nodes(fields), "the node count")
    for page in nodes.pages:
        page.bounds.finish()
    return columns, nodes.found
