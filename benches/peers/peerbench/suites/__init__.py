"""Each suite has a `TITLE`, its `QUERY_NAMES`, and `run(bench)`, which returns its targets."""
