"""Clients that know nothing of Hone but its protos and its certificate."""

import importlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from fleet import BIN, ROOT, Fleet
from grpc_tools import protoc

GEMM = "gemm m=16 n=32 k=64"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("fleet"))
    fleet.start_worker()
    yield fleet
    fleet.stop()


@pytest.fixture(scope="module")
def protos(tmp_path_factory):
    """The generated package is hone.v1, and here it stands in place of Hone's own."""
    out, source = tmp_path_factory.mktemp("generated"), ROOT / "schema/proto"
    files = [str(file) for file in source.glob("hone/v1/*.proto")]
    assert (
        protoc.main(["", f"-I{source}", f"--python_out={out}", f"--grpc_python_out={out}", *files])
        == 0
    )
    (out / "hone/__init__.py").touch()
    del sys.modules["hone"]
    sys.path.insert(0, str(out))
    return [importlib.import_module(f"hone.v1.tuner_{kind}") for kind in ("pb2", "pb2_grpc")]


def connect(fleet, services, role):
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials((fleet.keys / "certificate.pem").read_bytes()),
        grpc.access_token_call_credentials(fleet.token(role)),
    )
    return services.TunerStub(grpc.secure_channel(fleet.address, credentials))


def test_it_submits_resumes_a_broken_watch_queries_and_downloads_a_program(fleet, protos):
    messages, services = protos
    tuner = connect(fleet, services, "submit")
    request = messages.SubmitJobRequest(
        workloads=[{"workload": {"text": GEMM}}], settings={"trials": 30}, request_id="first"
    )
    job = tuner.SubmitJob(request, timeout=60)
    watch = messages.WatchJobRequest(job=job.id)
    with pytest.raises(grpc.RpcError) as broken:
        for update in tuner.WatchJob(watch, timeout=300):
            if update.items and update.items[0].trials > 0:
                fleet.server.kill()
    assert broken.value.code() == grpc.StatusCode.UNAVAILABLE
    fleet.server.wait()
    fleet.start_server()

    assert tuner.SubmitJob(request, timeout=60, wait_for_ready=True).id == job.id
    *_, end = tuner.WatchJob(watch, timeout=300)
    assert (end.state, end.items[0].trials) == (messages.JOB_STATE_DONE, 30)
    best = tuner.GetBest(
        messages.GetBestRequest(workload={"text": GEMM}, with_program=True), timeout=60
    )
    assert (best.match, best.time_us) == (messages.MATCH_EXACT, end.items[0].best.time_us)
    code = json.loads(best.program_json)["code"]
    assert "#include" in code["files"][code["main_file"]]

    with pytest.raises(grpc.RpcError) as refused:
        connect(fleet, services, "read").SubmitJob(request, timeout=60)
    assert refused.value.code() == grpc.StatusCode.PERMISSION_DENIED


def test_a_batch_of_programs_comes_in_pages_or_not_at_all(fleet, protos):
    messages, services = protos
    tuner = connect(fleet, services, "read")
    texts = [f"gemm m={m} n=32 k=64" for m in range(1, 101)]
    requests = [{"workload": {"text": text}, "with_program": True} for text in texts]

    def page(**paging):
        batch = messages.BatchGetBestRequest(requests=requests, **paging)
        return tuner.BatchGetBest(batch, timeout=300)

    with pytest.raises(grpc.RpcError) as whole:
        page()
    assert whole.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    pages = [page(page_size=1000)]
    while token := pages[-1].next_page_token:
        pages.append(page(page_size=1000, page_token=token))
    bests = [result.best for each in pages for result in each.results]
    assert len(pages) > 1
    assert [json.loads(best.program_json)["verify"]["workload"] for best in bests] == texts
    assert len(page(page_size=3).results) == 3
    for paging in [{"page_size": -1}, {"page_token": "3"}, {"page_size": 1, "page_token": "100"}]:
        with pytest.raises(grpc.RpcError) as refused:
            page(**paging)
        assert refused.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_job_is_named_after_its_workloads_unless_it_has_a_name(fleet, protos):
    messages, services = protos
    tuner = connect(fleet, services, "submit")

    def submit(name):
        workloads = [{"workload": {"text": f"gemm k=2 n=2 m={m}"}} for m in (1, 2)]
        request = messages.SubmitJobRequest(workloads=workloads, settings={"trials": 1}, name=name)
        job = tuner.SubmitJob(request, timeout=60)
        tuner.CancelJob(messages.CancelJobRequest(job=job.id), timeout=60)
        return job.name

    assert submit("") == "gemm m=1 n=2 k=2 and 1 more"
    assert submit("Zoë's") == "Zoë's"
    with pytest.raises(grpc.RpcError, match="one line of UTF-8"):
        submit("\x1b[2J")


def test_it_downloads_a_snapshot_that_is_larger_than_a_message_may_be(fleet, protos):
    messages, services = protos
    assert fleet.hone("tune", GEMM, "--trials", "1").returncode == 0
    # The same finals stand for many devices.
    with sqlite3.connect(fleet.folder / "hone.db", timeout=60) as database:
        database.executescript("""
            WITH RECURSIVE numbers(n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 16000)
            INSERT INTO targets SELECT 1000 + n, 'chip-' || n || '-avx2-1t', backend,
                'chip ' || n, '', 'avx2', 1, 0, l2_bytes, 0 FROM numbers, targets WHERE id = 1;
            INSERT INTO finals SELECT id, 1, id, 'warm', 1, 1 FROM targets WHERE id > 1000;
            INSERT INTO placings SELECT finals.id, place, program_id, family, config, time_us,
                spread, error, default_time_us, vendor, vendor_time_us, toolchain, 1, doubt, 0
                FROM finals, placings WHERE finals.id > 1000 AND finals_id = 1;
        """)
    pieces = connect(fleet, services, "read").GetSnapshot(
        messages.GetSnapshotRequest(), timeout=300
    )
    snapshot = b"".join(piece.data for piece in pieces)
    assert len(snapshot) > 4 << 20
    command = [BIN / "hone", "db", "snapshot", "--db", fleet.folder / "hone.db", "--out", "local"]
    subprocess.run(command, check=True, timeout=300)
    assert snapshot == Path("local").read_bytes()


def test_the_manuals_grpcurl_examples_work(fleet):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    if not shutil.which("grpcurl", path=path):
        pytest.skip("there is no grpcurl")
    script = re.search(r"```sh\n(TOKEN=.*?)```", (ROOT / "docs/grpc.md").read_text(), re.DOTALL)[1]
    done = subprocess.run(
        ["bash", "-ec", script.replace("localhost:7400", fleet.address)],
        cwd=fleet.folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    for expected in ("hone.v1.Tuner", '"SERVING"', "JOB_STATE_DONE", "MATCH_EXACT"):
        assert expected in done.stdout
