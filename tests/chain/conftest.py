"""A real S3 server on loopback: MinIO."""

import os
import shutil
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest
from pyarrow import fs

from tests.daemons import eventually

KEY, SECRET = "basketd", "only-for-tests"


@pytest.fixture
def on_s3(monkeypatch, tmp_path):
    """The address of an empty archive. With all of these set, the S3 client asks nobody for a region or a key."""
    if not shutil.which("minio"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("minio is not installed")
    environment = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CI_CD": "on",  # or it reserves a share of the machine's memory
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"127.0.0.1:{probe.getsockname()[1]}"
    words = ["minio", "server", "--quiet", "--address", endpoint, "--certs-dir", tmp_path / "certs", tmp_path / "minio"]
    server = subprocess.Popen(words)

    def is_ready():
        assert server.poll() is None
        with suppress(ConnectionError), closing(HTTPConnection(endpoint)) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200

    try:
        eventually(is_ready)
        options = f"endpoint_override={endpoint}&scheme=http&region=us-east-1"
        filesystem, bucket = fs.FileSystem.from_uri(f"s3://sales?{options}&allow_bucket_creation=true")
        filesystem.create_dir(bucket)
        yield f"s3://sales/chain?{options}"
    finally:
        server.kill()
        server.wait()
