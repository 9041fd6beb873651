"""A pandas frame as an Arrow table."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from dally._objects import check_flat, from_objects, is_nested
from dally._variant import encoded_objects, is_variant


def to_table(frame: pd.DataFrame, schema: pa.Schema | None, variants: Collection[str]) -> pa.Table:
    """`schema` says which dicts are maps, and whether the index is a column. Nothing is cast."""
    wanted = {} if schema is None else {field.name: field.type for field in schema}
    variants = {*variants, *(field.name for field in schema or () if is_variant(field))}
    frame, arrays = frame.copy(deep=False), {}
    for place, (label, dtype) in enumerate(frame.dtypes.items()):
        if dtype != np.dtype(object):
            continue
        name, values = str(label), frame.iloc[:, place].tolist()
        if name in variants:
            pairs = zip(values, frame.iloc[:, place].isna().tolist(), strict=True)
            arrays[place] = encoded_objects([None if gone else one for one, gone in pairs], name)
        elif name in wanted or is_nested(values):
            arrays[place] = from_objects(values, name, wanted.get(name))
        else:
            check_flat(values, name)
            continue
        # It holds the column's place while pyarrow converts the others and describes them all.
        frame.isetitem(place, np.full(len(frame), None))
    is_index_wanted = _index_name(frame) in wanted.keys() - map(str, frame.columns)
    if schema is not None and not is_index_wanted and _is_leftover(frame.index):
        frame.index = pd.RangeIndex(len(frame))
    # With None, a range is only described in the metadata, and any other index is a column.
    table = pa.Table.from_pandas(frame, preserve_index=is_index_wanted or None)
    if not arrays:
        return table
    columns = [arrays.get(place, column) for place, column in enumerate(table.columns)]
    fields = [old.with_type(new.type) for old, new in zip(table.schema, columns, strict=True)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))


def _index_name(frame: pd.DataFrame) -> str:
    return "__index_level_0__" if frame.index.name is None else str(frame.index.name)


def _is_leftover(index: pd.Index) -> bool:
    """Whether it looks like what filtering or sorting leaves of the row numbers."""
    is_integers = pd.api.types.is_integer_dtype(index.dtype)
    return index.name is None and is_integers and not isinstance(index, pd.RangeIndex)
