"""The dashboard and the report in Chromium. HONE_SCREENSHOTS names a folder for pictures."""

import os
import shutil
import sqlite3
import ssl
import subprocess
import urllib.parse
import urllib.request
from html.parser import HTMLParser
from pathlib import Path

import pytest
from fleet import Fleet, eventually

CONV = "conv c=32 k=32 in=14x14 filter=3x3 pad=1"
MARKUP = "<img src=x onerror=\"document.title='broken'\"><script>document.title='broken'</script>"

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium")


class Page(HTMLParser):
    """What the browser made of a page."""

    def __init__(self, url, name):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        # It reaches nothing but the test's own server, whose certificate no authority has signed.
        command = [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--ignore-certificate-errors",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--no-proxy-server",
            "--user-data-dir=profile",
            "--window-size=1280,1300",
            "--dump-dom",
        ]
        if folder := os.environ.get("HONE_SCREENSHOTS"):
            command.append(f"--screenshot={Path(folder, name + '.png')}")
        self.feed(
            subprocess.run(
                [*command, url], capture_output=True, text=True, timeout=120, check=True
            ).stdout
        )
        assert not {"script", "img", "iframe"} & set(self.tags)
        assert all(":" not in link or link.startswith("data:") for link in self.links)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for key, value in attrs if key in ("href", "src", "action")]
        self.text += " ".join(value for key, value in attrs if key == "value")

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("fleet"))
    fleet.start_worker()
    assert fleet.hone("tune", CONV, "gemm m=1 n=256 k=256", "--trials", "16").returncode == 0
    with sqlite3.connect(fleet.folder / "hone.db", timeout=60) as database:
        database.execute(
            "UPDATE trials SET status = 'compile_error', reason = ?, time_us = NULL, error = NULL"
            " WHERE id % 8 = 0 AND phase = 'search'",
            [MARKUP],
        )
    yield fleet
    fleet.stop()


def visit(fleet, path, name):
    return Page(f"https://any:{fleet.token('read')}@{fleet.http}/{path}", name)


def fetch(fleet, path):
    request = urllib.request.Request(
        f"https://{fleet.http}/{path}", headers={"Authorization": f"Bearer {fleet.token('read')}"}
    )
    context = ssl.create_default_context(cafile=fleet.keys / "certificate.pem")
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    return opener.open(request, timeout=60).read().decode()


def test_the_overview_has_workers_and_a_live_jobs_curve(fleet):
    fleet.hone("tune", "gemm m=64 n=64 k=64", "--time", "1h", "--no-early-stop", "--detach")
    fleet.hone("tune", CONV, "--target", "cuda", "--detach")
    eventually(lambda: "<polyline" in fetch(fleet, ""))
    page = visit(fleet, "", "overview")
    assert fleet.hone("cancel", "2").returncode == 0
    assert "polyline" in page.tags and "progress" in page.tags
    assert "temperature" in page.text and f":{fleet.workers[0].pid}" in page.text
    assert "waiting for a worker of target cuda" in page.text
    assert "Convergence of job 1" in visit(fleet, "job?id=1", "job").text


def test_a_search_leads_to_a_workload_whose_logs_stay_text(fleet):
    found = visit(fleet, "bests?q=CONV+k%3D32", "bests")
    (link,) = [link for link in found.links if link.startswith("workload")]
    page = visit(fleet, link, "workload")
    for expected in (CONV, "Time against error", "the roof", "winograd", "direct", MARKUP):
        assert expected in page.text
    assert page.tags.count("circle") >= 10
    nothing = visit(fleet, "bests?q=" + urllib.parse.quote('">' + MARKUP), "nothing")
    assert "No best matches" in nothing.text and MARKUP in nothing.text


def test_a_report_is_one_file_with_the_same(fleet):
    assert fleet.hone("report", "1").stdout == "hone-job-1.html\n"
    page = Page((fleet.folder / "hone-job-1.html").as_uri(), "report")
    assert page.tags.count("svg") == 5
    assert MARKUP in page.text
    assert {link[0] for link in page.links} == {"#", "d"}


def test_the_metrics_count_the_trials(fleet):
    samples = dict(
        line.rsplit(" ", 1) for line in fetch(fleet, "metrics").splitlines() if line[0] != "#"
    )
    assert float(samples['hone_trials_total{status="ok"}']) >= 32
    assert float(samples['hone_calls_total{code="OK",method="SubmitJob"}']) >= 1
