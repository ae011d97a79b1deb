"""Slow clients, request bodies and database connections, against the real web server."""

import hashlib
import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.deployment import Deployment
from tests.support.factories import make_churn_frame
from tests.support.participant_client import ParticipantClient
from tests.support.servers import Postgres
from tests.support.site import wait_until

pytestmark = pytest.mark.slow

MB = 2**20
JSON = {"Content-Type": "application/json"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="table.csv"\r\n\r\n'
# Loaded by the server. The signal first fires for the health check.
SHORT_TIMEOUT_SCRIPT = """
import sys
from django.core.signals import request_started

def shorten_timeout(**kwargs):
    sys.modules["wixlib_site.gateway"].IDLE_TIMEOUT_SECONDS = 1

request_started.connect(shorten_timeout)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")  # the working directory too
    for module in ("html", "numpy", "pandas"):
        (home / f"{module}.py").write_text("open('shadowed', 'w').close()")
    with Deployment(home, TMPDIR=str(tmp_path_factory.mktemp("temp"))) as site:
        site.start_command("worker", "--queue", "imports", "--concurrency", "1")
        site.dataset = site.upload_dataset(make_churn_frame(400))
        site.study = site.open_study(site.dataset, "churn", plots_per_visit=1)
        site.authorization = {"Authorization": f"Bearer {site.token}"}
        yield site
        assert "Traceback" not in site.read_log()
        assert "raised an exception" not in site.read_log()


def start_request(site, request_line, headers, body=b"", receive_buffer=None):
    client = socket.socket()
    if receive_buffer:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    client.settimeout(30)
    client.connect(("127.0.0.1", site.port))
    fields = "".join(f"{name}: {value}\r\n" for name, value in {"Host": "127.0.0.1", **headers}.items())
    client.sendall(f"{request_line} HTTP/1.1\r\n{fields}\r\n".encode() + body)
    return client


def post(site, path, content, headers):
    return httpx.post(f"{site.url}/api/v1/{path}", content=content, headers=headers, timeout=60)


def split_into_chunks(content):
    return (content[start : start + 50_000] for start in range(0, len(content), 50_000))


def assert_site_responds(site):
    assert httpx.get(f"{site.url}/healthz", timeout=20).status_code == 200
    assert ParticipantClient(site.study["link"]).complete_visit()


def test_files_in_the_working_directory_shadow_no_module(site):
    assert_site_responds(site)
    assert not (site.home / "shadowed").exists()


def test_stalled_requests_do_not_block_others(site):
    form = {"Content-Type": "application/x-www-form-urlencoded", "Content-Length": 100}
    requests = [
        (f"POST {httpx.URL(site.study['link']).path}", form, b"answer="),
        ("POST /api/v1/studies/", site.authorization | JSON | {"Transfer-Encoding": "chunked"}, b"5\r\n{"),
        ("POST /api/v1/datasets/", site.authorization | MULTIPART | {"Content-Length": 50 * MB}, FILE_PART),
    ]
    with ExitStack() as stack:
        for request in requests * 70:
            stack.enter_context(start_request(site, *request))
        for _ in range(50):
            stack.enter_context(socket.create_connection(("127.0.0.1", site.port))).sendall(b"GET / HT")
        assert_site_responds(site)
    assert site.query_value("SELECT COUNT(*) FROM models_app_dataset") == 1


def test_stalled_body_times_out(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SHORT_TIMEOUT_SCRIPT)
    with Deployment(tmp_path / "home", PYTHONPATH=str(tmp_path)) as site:
        for size in (100, 200_000):  # read whole, and in chunks
            with start_request(
                site, "POST /api/v1/studies/", JSON | {"Content-Length": size}, b"{"
            ) as client:
                assert client.recv(12) == b"HTTP/1.1 408"
        assert "raised an exception" not in site.read_log()


def test_slow_downloads_do_not_block_others(site):
    frame = make_churn_frame(3000).assign(note=[os.urandom(2000).hex() for _ in range(3000)])
    path = f"/api/v1/datasets/{site.upload_dataset(frame)['id']}/download/"
    with ExitStack() as stack:
        for _ in range(6):
            client = start_request(site, f"GET {path}", site.authorization, receive_buffer=2048)
            assert stack.enter_context(client).recv(12) == b"HTTP/1.1 200"
        assert_site_responds(site)
    downloads = [
        httpx.get(site.url + path, headers=site.authorization | {"Accept-Encoding": encoding}, timeout=60)
        for encoding in ("identity", "gzip")
    ]
    assert len({hashlib.sha256(response.content).digest() for response in downloads}) == 1
    assert frame["note"].iloc[-1] in downloads[0].text


def test_truncated_body_is_not_processed(site):
    before = site.query_value("SELECT COUNT(*) FROM models_app_dataset")
    body = FILE_PART + b"a,b\n1,2\n3,4\n\r\n--b--\r\n"
    headers = site.authorization | MULTIPART | {"Content-Length": len(body) + 10}
    with start_request(site, "POST /api/v1/datasets/", headers, body) as client:
        client.shutdown(socket.SHUT_WR)
        assert not client.recv(12).startswith(b"HTTP/1.1 2")
    assert_site_responds(site)
    assert site.query_value("SELECT COUNT(*) FROM models_app_dataset") == before


@pytest.mark.parametrize("row_count", [50, 200_000])
def test_chunked_upload_is_read_whole(site, row_count):
    rows = "".join(f"{number},{number % 7}\n" for number in range(row_count))
    body = FILE_PART + f"a,b\n{rows}\r\n--b--\r\n".encode()
    dataset = post(site, "datasets/", split_into_chunks(body), site.authorization | MULTIPART).json()
    url = f"datasets/{dataset['id']}/"
    assert wait_until(lambda: site.call_api("GET", url)["rows"]) == row_count


@pytest.mark.parametrize("encode", [bytes, split_into_chunks])
def test_json_body_limit_is_10_mb(site, encode):
    path, headers = f"datasets/{site.dataset['id']}/check-target/", site.authorization | JSON
    body = json.dumps({"target": "churn"}).encode()
    assert post(site, path, encode(body.ljust(10 * MB)), headers).status_code == 202
    response = post(site, path, encode(body.ljust(10 * MB + 1)), headers)
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")
    assert "10 MB" in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("is_authorized", "size", "expected"),
    [(True, 3000 * MB, b"2 GB"), (False, 50 * MB, b"not_authenticated")],
)
def test_refused_upload_is_answered_before_its_body(site, is_authorized, size, expected):
    headers = MULTIPART | {"Content-Length": size} | (site.authorization if is_authorized else {})
    with start_request(site, "POST /api/v1/datasets/", headers) as client:
        assert expected in client.recv(4096)


@pytest.mark.parametrize("path", ["/caf%C3%A9/?q=%FF", "/%FF%00/"])
def test_non_ascii_request_gets_not_found(site, path):
    with start_request(site, f"GET {path}", {"Cookie": "name=é", "User-Agent": "ü"}) as client:
        assert client.recv(12) == b"HTTP/1.1 404"


@pytest.mark.parametrize("length", ["x", "-2", "2, 2", "", "9" * 30])
def test_malformed_content_length_is_refused(site, length):
    with start_request(site, "GET /healthz", {"Content-Length": length}, b"{}") as client:
        assert client.recv(12) == b"HTTP/1.1 400"


def test_head_has_no_body_and_keeps_the_connection_usable(site):
    paths = ["/healthz", f"/api/v1/datasets/{site.dataset['id']}/download/", "/health%7a"]
    with httpx.Client(base_url=site.url, headers=site.authorization, timeout=20) as client:
        for path in paths:
            head, get = client.head(path), client.get(path)
            assert (head.status_code, head.content, get.status_code) == (200, b"", 200)
            assert get.content


def test_large_request_is_applied_once(site):
    """The view runs once without the body and once with it."""
    before = site.query_value("SELECT COUNT(*) FROM crowd_study")
    body = json.dumps({"dataset": site.dataset["id"], "target": "churn"}).encode().ljust(2 * MB)
    assert post(site, "studies/", body, site.authorization | JSON).is_success
    assert site.query_value("SELECT COUNT(*) FROM crowd_study") == before + 1


def test_killed_upload_leaves_no_file(site):
    def list_files():
        directories = (site.home / "files" / "uploads", Path(site.environment["TMPDIR"]))
        return {path for directory in directories for path in directory.rglob("*") if path.is_file()}

    files_before, web_process = list_files(), site.web_process
    headers = site.authorization | MULTIPART | {"Content-Length": 50 * MB}
    with start_request(site, "POST /api/v1/datasets/", headers, FILE_PART + b"1,2\n" * 5 * MB):
        site.kill_process(web_process)
    site.restart_process(web_process)
    assert list_files() <= files_before


@pytest.mark.services
def test_web_process_keeps_at_most_four_database_connections(tmp_path):
    sql = "SELECT pid FROM pg_stat_activity WHERE datname = 'wixlib' AND pid != pg_backend_pid()"
    with (
        Postgres(fsync="off") as postgres,
        # Granian would retire its own idle threads between the bursts.
        Deployment(
            tmp_path, WIXLIB_DATABASE_URL=postgres.url, GRANIAN_BLOCKING_THREADS_IDLE_TIMEOUT="5"
        ) as site,
        httpx.Client(timeout=60) as client,
        ThreadPoolExecutor(40) as executor,
    ):
        site.postgres, backend_pids = postgres, set()
        for pause_seconds in (6, 0):
            responses = executor.map(client.get, [f"{site.url}/s/unknown/"] * 80)
            assert {response.status_code for response in responses} == {404}
            backend_pids |= set(site.query_rows(sql + " AND backend_type = 'client backend'"))
            time.sleep(pause_seconds)
    assert 1 < len(backend_pids) <= 4


def test_rollback_journal_serves_concurrent_participants_and_a_backup(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from sqlite3 import dbapi2; dbapi2.sqlite_version_info = (3, 51, 2)"
    )
    with Deployment(tmp_path / "home", PYTHONPATH=str(tmp_path)) as site, ThreadPoolExecutor(9) as executor:
        site.start_command("worker", "--queue", "imports", "--concurrency", "1")
        study = site.open_study(site.upload_dataset(make_churn_frame(400)), "churn", plots_per_visit=2)
        backup = executor.submit(site.run_command, "backup", tmp_path / "backup.zip")
        codes = set(executor.map(lambda _: ParticipantClient(study["link"]).complete_visit(), range(24)))
        assert "Wrote" in backup.result()
        assert len(codes) == site.query_value("SELECT COUNT(code) FROM crowd_visit") == 24
        assert site.query_value("PRAGMA journal_mode") != "wal"
    assert not list(tmp_path.glob(".wixlib-temp-*"))
