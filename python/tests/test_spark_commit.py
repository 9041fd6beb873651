"""A job's commit on a store that does not delete as it should. Spark itself is not needed."""

import http.server
import threading
import urllib.parse

import pyarrow as pa
import pytest

import dally
from dally.spark._options import WriteOptions
from dally.spark._types import spark_schema
from dally.spark._writer import JobWriter

STAMP = "<LastModified>2024-01-01T00:00:00Z</LastModified>"


class Bucket(http.server.BaseHTTPRequestHandler):
    """As much of S3 as a job uses. It refuses every batch delete."""

    def log_message(self, *_):
        pass

    @property
    def key(self):
        return urllib.parse.unquote(urllib.parse.urlsplit(self.path).path).removeprefix("/b/")

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, text=""):
        self.send_response(status)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        (prefix,) = urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query)["prefix"]
        keys = sorted(key for key in list(self.server.objects) if key.startswith(prefix))
        listed = (f"<Contents><Key>{key}</Key><Size>1</Size>{STAMP}</Contents>" for key in keys)
        self.answer(200, f"<ListBucketResult>{''.join(listed)}</ListBucketResult>")

    def do_PUT(self):
        objects, source, body = self.server.objects, self.headers["x-amz-copy-source"], self.body()
        objects[self.key] = (
            objects[urllib.parse.unquote(source).split("b/", 1)[1]] if source else body
        )
        self.answer(200, "<CopyObjectResult/>")

    def do_POST(self):
        self.body()
        self.answer(405)

    def do_DELETE(self):
        status = self.server.delete_status(self.key)
        if status == 204:
            self.server.objects.pop(self.key, None)
        self.answer(status)


@pytest.fixture
def store():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.objects, server.delete_status = {}, lambda key: 204
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def run_job(store, value, tasks, overwrite):
    settings = {
        "endpoint": f"http://127.0.0.1:{store.server_port}",
        "access_key_id": "test",
        "secret_access_key": "test",
        "region": "us-east-1",
        "max_retries": "0",
    }
    options = {"path": "s3://b/out"} | {f"storage.{key}": text for key, text in settings.items()}
    batch = pa.record_batch({"id": [value]})
    writer = JobWriter(WriteOptions(options), spark_schema(batch.schema), overwrite)
    writer.commit([writer.write(iter([batch])) for _ in range(tasks)])


def visible_ids(store, folder):
    found = []
    for key, data in store.objects.items():
        if not key.startswith("out/_"):
            (folder / "copy.dally").write_bytes(data)
            found += dally.scan(folder / "copy.dally").to_table()["id"].to_pylist()
    return found


def test_a_store_without_batch_deletes_takes_a_job(store, tmp_path):
    run_job(store, 1, 2, overwrite=False)
    run_job(store, 2, 3, overwrite=True)
    assert visible_ids(store, tmp_path) == [2, 2, 2]
    assert len(store.objects) == 3


@pytest.mark.parametrize("status", [403, 404])
def test_a_store_that_never_deletes_fails_the_job_before_any_move(store, status):
    store.delete_status = lambda key: status
    with pytest.raises(PermissionError):
        run_job(store, 1, 3, overwrite=False)
    assert all(key.startswith("out/_temporary") for key in store.objects)


@pytest.mark.parametrize("allowed", range(1, 5))
def test_a_store_that_stops_deleting_keeps_no_rows_of_the_job(store, tmp_path, allowed):
    run_job(store, 1, 2, overwrite=False)
    statuses = iter([204] * allowed)
    store.delete_status = lambda key: next(statuses, 403)
    with pytest.raises(PermissionError):
        run_job(store, 2, 3, overwrite=True)
    assert visible_ids(store, tmp_path) == [1, 1]


def test_a_job_does_not_fail_once_its_rows_are_in_place(store, tmp_path):
    def status(key):
        store.objects[key.rpartition("/")[0] + "/late"] = b""
        return 403 if key.endswith("late") else 204

    store.delete_status = status
    with pytest.warns(UserWarning, match="left behind"):
        run_job(store, 1, 2, overwrite=False)
    assert visible_ids(store, tmp_path) == [1, 1]
