import contextlib
import os
import sys
import uuid
from pathlib import Path

import pytest
from tables import features

import dally


@pytest.fixture(scope="session", autouse=True)
def outside_the_checkout(tmp_path_factory):
    """There, child processes would import the sources in place of the installed package."""
    with contextlib.chdir(tmp_path_factory.mktemp("work")):
        yield


@pytest.fixture(scope="session")
def table():
    return features(1000)


@pytest.fixture(scope="session")
def path(table, tmp_path_factory):
    """`table` in ten stripes."""
    path = tmp_path_factory.mktemp("features") / "features.dally"
    dally.write(table, path, stripe_rows=100, maps="flat")
    return path


@pytest.fixture
def damaged(path, tmp_path):
    """A copy of `path` whose first stripes are sound."""
    data = bytearray(path.read_bytes())
    start, end = len(data) * 6 // 10, len(data) * 8 // 10
    data[start:end] = bytes(byte ^ 0x55 for byte in data[start:end])
    (tmp_path / "damaged.dally").write_bytes(data)
    return tmp_path / "damaged.dally"


@pytest.fixture
def s3():
    """A folder of the test's own on the server that `.ci/s3` starts."""
    if "DALLY_TEST_S3" not in os.environ:
        pytest.skip("no S3 server")
    assert os.environ["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")
    assert os.environ["AWS_ACCESS_KEY_ID"] and os.environ["AWS_SECRET_ACCESS_KEY"]
    return f"{os.environ['DALLY_TEST_S3']}/python-{uuid.uuid4().hex}"


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executors on loopback, which try a task twice."""
    import pyspark

    import dally.spark

    home, scratch = tmp_path_factory.mktemp("spark-home"), tmp_path_factory.mktemp("spark")
    # Executors keep their logs under SPARK_HOME. With no `python` folder there, their workers
    # import the installed pyspark, and do not each compile a zipped one.
    for name in ("bin", "jars"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    (home / "RELEASE").touch()
    os.environ.update(
        SPARK_HOME=str(home),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
    )
    # Short jobs do not repay the optimising compiler.
    java = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": java,
        "spark.executor.extraJavaOptions": java,
        "spark.master.rest.enabled": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        "spark.task.maxFailures": "2",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.python.filterPushdown.enabled": "true",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(scratch),
    }
    builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
    with builder.config(map=settings).getOrCreate() as session:
        dally.spark.register(session)
        yield session
