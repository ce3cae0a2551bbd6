import os
import sys

import pytest

AS_STARTED = [f"{key}={os.environ.get(key, '')}" for key in ("LD_PRELOAD", "ASAN_OPTIONS")]
if "libasan" in os.environ.get("LD_PRELOAD", ""):
    del os.environ["LD_PRELOAD"]
    os.environ["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"].removesuffix(":detect_leaks=0")


def pytest_sessionfinish(session, exitstatus):
    """A file with a skipped test fails in CI, and elsewhere counts as skipped."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and exitstatus == 0:
        session.exitstatus = 1 if os.environ.get("HONE_TEST_REQUIRE_TOOLS") else 77


@pytest.fixture
def python():
    """The command for another Python that can load libhone."""
    return ["env", *AS_STARTED, sys.executable]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
