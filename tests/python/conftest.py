import os

import pytest

if "libasan" in os.environ.get("LD_PRELOAD", ""):
    del os.environ["LD_PRELOAD"]
    os.environ["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"].removesuffix(":detect_leaks=0")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
