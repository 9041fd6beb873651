"""The engines' binary documents as JSON text, for checking."""

from contextlib import closing
from tempfile import NamedTemporaryFile

import pyarrow as pa

from .wording import FAITHFUL


def variants(documents: pa.Array) -> list[str]:
    """DuckDB decodes them, so Dally's are read by other code than wrote them."""
    import duckdb  # not before a check needs it

    documents = getattr(documents, "storage", documents)
    parts = {name: documents.field(name).cast(pa.binary()) for name in ("metadata", "value")}
    texts = duckdb.from_arrow(pa.table(parts)).select(
        "variant_bytes_to_variant(metadata || value)::JSON"
    )
    return [text for (text,) in texts.fetchall()]


def row_binary(documents: pa.Array, declaration: str) -> list[str]:
    """ClickHouse's own form, which needs the type with which the column was declared."""
    import chdb

    from ...engines.clickhouse import CONFIG

    kind = declaration.partition(" CODEC")[0]
    settings = ", ".join(f"{name} = {value}" for name, value in FAITHFUL.items())
    with (
        NamedTemporaryFile() as file,
        closing(chdb.connect(f":memory:?config-file={CONFIG}")) as db,
    ):
        file.writelines(documents.to_pylist())
        file.flush()
        lines = db.query(
            f"SELECT document::String FROM file('{file.name}', RowBinary, 'document {kind}') "
            f"SETTINGS max_threads = 1, {settings}",
            "TabSeparatedRaw",
        )
        return str(lines.bytes().decode()).split("\n")[:-1]
