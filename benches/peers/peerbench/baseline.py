"""What the baseline takes part in: whatever the worker of release 0.1.0 can do."""

from .model import File, Reader
from .programs import baseline_folder
from .query import VIEWS, Query


def can_write(file: File) -> bool:
    is_newer = not file.order.of_keys or "row_copy" in file.options or "index" in file.options
    return baseline_folder() is not None and file.engine == "dally" and not is_newer


def can_read(reader: Reader, query: Query) -> bool:
    has_text_keys = any(isinstance(key, str) for keys in query.keys.values() for key in keys)
    is_newer = has_text_keys or query.keys_as_struct or query.rows or query.strings == VIEWS
    return can_write(reader.file) and not is_newer and "connections" not in reader.options
