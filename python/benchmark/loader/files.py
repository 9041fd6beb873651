"""What the benchmark reads: the impression table with an embedding, in each contender's files."""

from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import dally

DENSE_KEYS = list(range(0, 180, 6))
SPARSE_KEYS = list(range(0, 300, 30))
EMBEDDING_WIDTH = 64
COLUMNS = ["score", "embedding", f"dense_features{DENSE_KEYS}", f"sparse_features{SPARSE_KEYS}"]
MAP_COLUMNS = ["score", "embedding", "dense_features", "sparse_features"]
GROUP_ROWS = 8192


def keys_as_columns(maps: pa.Table) -> pa.Table:
    columns = {name: maps[name] for name in ("score", "embedding")}
    for name, keys in (("dense_features", DENSE_KEYS), ("sparse_features", SPARSE_KEYS)):
        for key in keys:
            columns[f"{name}_{key}"] = pc.map_lookup(maps[name], pa.scalar(key, pa.int32()), "last")
    return pa.table(columns)


def prepare(impressions: Path, folder: Path, copies: int) -> None:
    """Dally gets all columns. The others are uncompressed, and get only what the job reads."""
    table = pa.ipc.open_file(pa.memory_map(str(impressions))).read_all()
    noise = np.random.default_rng(1).standard_normal(len(table) * EMBEDDING_WIDTH, np.float32)
    embedding = pa.FixedSizeListArray.from_arrays(noise, EMBEDDING_WIDTH)
    table = table.append_column("embedding", embedding)
    maps = table.select(MAP_COLUMNS)
    columns = keys_as_columns(maps)
    dally.write(table, folder / "table.dally")
    for name, count in (("dally", copies), ("tenfold", 10 * copies)):
        (folder / name).mkdir()
        for copy in range(count):
            (folder / name / f"{copy}.dally").hardlink_to(folder / "table.dally")
    for name, own in (("maps", maps), ("columns", columns)):
        keys = [f"{column}.key_value.key" for column in MAP_COLUMNS[2:]]
        path = folder / f"{name}.parquet"
        pq.write_table(own, path, GROUP_ROWS, compression="none", use_dictionary=keys)
    lance.write_dataset(pa.concat_tables([columns] * copies), folder / "columns.lance")
