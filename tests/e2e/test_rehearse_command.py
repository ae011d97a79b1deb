import os
import re
import socket
import subprocess

import httpx
import pytest

from tests.support.paths import WIXLIB_EXECUTABLE
from tests.support.site import find_free_port, wait_until

pytestmark = [pytest.mark.recruiters, pytest.mark.slow]


def test_rehearse_runs_paid_study_isolated_from_installation(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        environment = os.environ | {
            "WIXLIB_HOME": str(tmp_path / "home"),
            "WIXLIB_DATABASE_URL": f"postgres://{address}/wixlib",
            "WIXLIB_PROLIFIC_ENDPOINT": f"http://{address}",
            "WIXLIB_PROLIFIC_TOKEN": "dummy",
            "TMPDIR": str(tmp_path),
        }
        command = [WIXLIB_EXECUTABLE, "rehearse", "--no-browser", "--port", str(find_free_port())]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as rehearsal:
            try:
                output = "".join(rehearsal.stdout.readline() for _ in range(5))
                run_paid_study(*re.findall(r"http://\S+", output)[:3])
            finally:
                rehearsal.terminate()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert not list(tmp_path.glob("home")) + list(tmp_path.glob("wixlib-rehearsal-*"))


def run_paid_study(login_url, page_url, worker_site):
    api_url = page_url.replace("/admin/", "/api/v1/").replace("recruiting", "recruitment")
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as client:
        client.get(login_url)
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        draft = client.put(api_url, json={"platform": "prolific", "places": 2, "reward": "1.50"}).json()
        assert client.post(f"{api_url}launch/", json={"confirm_budget": draft["budget"]}).status_code == 202
        wait_until(
            lambda: client.get(api_url).json()["spending"]["paid"] == "2.00", description="the approval"
        )
        assert "Rehearsal." in client.get(page_url).text
        assert "$1.50</td>" in client.get(worker_site).text
