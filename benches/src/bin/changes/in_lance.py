"""The same changes in Lance, as rows of a Markdown table. It is given an Arrow stream and a count."""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa

# Left alone, Lance sets two cores aside for I/O.
os.environ["LANCE_CPU_THREADS"] = str(os.cpu_count())
import lance


def with_new_key(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Lance stores a map as one column, so a new key means a new map."""
    maps = batch["dense_features"]
    offsets = maps.offsets.to_numpy()
    ends, own = offsets[1:] - offsets[0], slice(offsets[0], offsets[-1])
    keys = np.insert(maps.keys.to_numpy()[own], ends, 1000)
    values = np.insert(maps.items.to_numpy()[own], ends, np.sin(batch["id"].to_numpy()))
    longer = offsets - offsets[0] + np.arange(len(offsets), dtype=np.int32)
    return pa.record_batch(
        {"new": pa.MapArray.from_arrays(longer, keys, values, maps.type)}
    )


def add_key(dataset: lance.LanceDataset) -> None:
    dataset.add_columns(
        with_new_key, read_columns=["id", "dense_features"], batch_size=8192
    )
    dataset.drop_columns(["dense_features"])
    dataset.alter_columns({"path": "new", "name": "dense_features"})


def main() -> None:
    source, runs = sys.argv[1], int(sys.argv[2])
    original, changed = f"{source}.lance", f"{source}.changed"
    with pa.ipc.open_stream(source) as batches:
        rows = lance.write_dataset(
            batches, original, data_storage_version="2.3"
        ).count_rows()
    os.remove(source)
    os.sync()
    labels = pa.table({"label": np.sin(np.arange(rows, dtype=np.float32))})
    changes: dict[str, Callable[[lance.LanceDataset], object]] = {
        "Add a key, by `add_columns` of a new map": add_key,
        "Add a column, by `add_columns`": lambda dataset: dataset.add_columns(
            labels.to_reader()
        ),
        "Delete 100 rows, by marking them": lambda dataset: dataset.delete(
            "id >= 1000 AND id < 1100"
        ),
    }
    for name, change in changes.items():
        times = []
        for _ in range(runs):
            shutil.copytree(original, changed, copy_function=os.link)
            start = time.perf_counter()
            change(lance.dataset(changed))
            times.append(time.perf_counter() - start)
            shutil.rmtree(changed)
        print(f"| {name} | {statistics.median(times) * 1e3:.1f} |")


main()
