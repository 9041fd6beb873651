"""What is asked of each data set."""

import pyarrow as pa
import pyarrow.compute as pc

from ... import store
from ...model import Table
from .documents import TYPED_MAPS
from .paths import PathQuery, TypedPath, path

RARE_SHARE = 0.001
STATUS, USER = path(int, "http.status_code"), path(str, "user.id")
METHOD, URL = path(str, "http.method"), path(str, "http.url")
KEYS = ["common-int", "common-text", "rare-int", "rare-text"]
KEY_QUERY_NAMES = [f"{key}-{use}" for key in KEYS for use in ("filter", "read")]

SOURCE_FILE, MDN_URL = path(str, "source_file"), path(str, "mdn_url")
FLAGS = [path(bool, "status", flag) for flag in ("deprecated", "experimental", "standard_track")]
IN_FIREFOX = path(bool, "support", "firefox", "version_added")
LEFT_SAFARI = path(str, "support", "safari", "version_removed")
OF_MDN = [
    PathQuery("M1", ("feature",), (SOURCE_FILE, MDN_URL, FLAGS[1]), IN_FIREFOX, False),
    PathQuery("M2", (), (SOURCE_FILE, MDN_URL, *FLAGS)),
    PathQuery("M3", ("feature",), (LEFT_SAFARI,), LEFT_SAFARI),
    PathQuery("M4", ("feature",), whole=True),
]


def of_traces(typed: Table) -> list[PathQuery]:
    rare, peer = _rare(typed, str), path(str, "net.peer.name")
    return [
        PathQuery("V1", ("ts", "service", "duration_us"), (METHOD, URL, USER), STATUS, 500),
        PathQuery("V2", ("duration_us",), (METHOD, URL, STATUS, peer, USER)),
        PathQuery("V3", ("span_id",), (rare,), rare),
        PathQuery("V4", ("span_id",), whole=True),
    ]


def of_keys(typed: Table) -> list[PathQuery]:
    """For each of `KEYS`, a filter on the key, and its values in all rows."""
    found = []
    for name, key in zip(KEYS, [STATUS, USER, _rare(typed, int), _rare(typed, str)], strict=True):
        value = 500 if key == STATUS else _first_value(typed, key)
        found.append(PathQuery(f"{name}-filter", ("duration_us",), (), key, value))
        found.append(PathQuery(f"{name}-read", (), (key,)))
    return found


def _rare(typed: Table, kind: type) -> TypedPath:
    """The key that comes nearest to being in `RARE_SHARE` of the rows."""
    keys = pa.chunked_array(batch[TYPED_MAPS[kind]].keys for batch in store.batches(typed))
    wanted = RARE_SHARE * store.rows(typed)
    counts = pc.value_counts(keys).to_pylist()
    return path(kind, min(counts, key=lambda key: abs(key["counts"] - wanted))["values"])


def _first_value(typed: Table, key: TypedPath) -> int | str | None:
    for batch in store.batches(typed):
        if values := pc.map_lookup(batch[TYPED_MAPS[key.kind]], key.steps[0], "first").drop_null():
            first: int | str = values[0].as_py()
            return first
    return None
