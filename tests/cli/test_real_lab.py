import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
import urllib3

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_url_that_lab_prints_leads_to_the_model(command, tmp_path):
    name = shutil.copy("root.onnx", 'l\'été "2" 5%.ONNX')
    environment = os.environ | {
        "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'widgets'}",
        **{f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")},
    }
    words = ["lab", "--ip", "127.0.0.1", "--no-browser", "--allow-root", name]
    with subprocess.Popen(
        [sys.executable, "-m", "graphlab", *words], env=environment, stderr=subprocess.PIPE
    ) as server:
        try:
            pattern = r"(http://127.0.0.1:\d+)(\S*)\?(token=\w+)"
            found = (re.search(pattern, line.decode()) for line in server.stderr)
            address, page, token = next(filter(None, found)).groups()
            assert page == f"/lab/tree/{quote(name)}"
            url = f"{address}/api/contents/{quote(name)}?content=0&{token}"
            patiently = urllib3.Retry(10, backoff_factor=0.1)  # it prints the URL, then listens
            assert urllib3.request("GET", url, retries=patiently).json()["name"] == name
        finally:
            server.terminate()
            server.communicate()
