"""libhone as a plug-in provider of ONNX Runtime."""

import concurrent.futures
import os
import re
import subprocess
import sys
from pathlib import Path

import hone
import numpy as np
import onnxruntime
import pytest
from onnx_models import normal, save


def session(*source, threads=1, **options):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    hone.onnxruntime.enable(settings, *source, **{"race": False, "verbose": True, **options})
    return onnxruntime.InferenceSession("net.onnx", settings, enable_fallback=0)


def expect_same(ours, **feeds):
    theirs = onnxruntime.InferenceSession("net.onnx", providers=["CPUExecutionProvider"])
    for own, due in zip(ours.run(None, feeds), theirs.run(None, feeds), strict=True):
        assert (own.shape, own.dtype) == (due.shape, due.dtype)
        np.testing.assert_allclose(own, due, rtol=1e-4, atol=1e-4)


def save_layers(rows="3"):
    graph = f"""(float[{rows},8] x) => (float[{rows},4] y, float[{rows},6] h) {{
        p = MatMul(x, v)  h = Relu(p)  y = Gemm(h, w, b) }}"""
    save(graph, v=normal(8, 6), w=normal(6, 4), b=normal(4))


def compiled_kernels():
    return set(Path(os.environ["HONE_CACHE_DIR"]).glob("kernels/*.bin"))


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("HONE_CACHE_DIR", str(tmp_path / "cache"))


def test_a_whole_model_is_one_part(capfd):
    save_layers()
    ours = session()
    assert ours.get_providers()[0] == hone.onnxruntime.PROVIDER
    assert "Hone runs 3 of 3 nodes, in 1 parts" in capfd.readouterr().err
    expect_same(ours, x=normal(3, 8))


def test_what_hone_lacks_is_left_with_its_reason(capfd):
    graph = """(float[3,8] x) => (float[3,4] y, int64[3,2] i) {
        h = MatMul(x, v)  top, i = TopK(h, two)
        both = Concat<axis=1>(top, h)  y = MatMul(both, w) }"""
    save(graph, v=normal(8, 6), w=normal(8, 4), two=[2])
    ours = session()
    report = capfd.readouterr().err
    assert "left 1 TopK: Hone has no kernels for this operator" in report
    assert "Hone runs 3 of 4 nodes, in 2 parts" in report
    expect_same(ours, x=normal(3, 8))


@pytest.mark.usefixtures("own_cache")
def test_a_range_serves_new_lengths_without_a_compile_and_grows():
    save(
        """(float[batch,length,8] x) => (float[batch,length,2,3] y) {
        h = MatMul(x, v)  s = Shape<end=2>(x)  t = Concat<axis=0>(s, heads)  y = Reshape(h, t) }""",
        v=normal(8, 6),
        heads=[2, 3],
    )
    ours = session()
    for first, others in [((1, 5), [(1, 1), (1, 128)]), ((3, 200), [(8, 512), (2, 7), (1, 9)])]:
        expect_same(ours, x=normal(*first, 8))
        before = compiled_kernels()
        for shape in others:
            expect_same(ours, x=normal(*shape, 8))
        assert compiled_kernels() == before
    expect_same(ours, x=normal(1, 0, 8))


@pytest.mark.usefixtures("own_cache")
def test_images_whose_size_keeps_changing_get_few_plans():
    save("(float[1,2,h,w] x) => (float[1,3,a,b] y) { y = Conv(x, k) }", k=normal(3, 2, 3, 3))
    ours = session()
    expect_same(ours, x=normal(1, 2, 5, 6))
    before = compiled_kernels()
    for side in range(7, 20):
        expect_same(ours, x=normal(1, 2, side, side + 1))
    assert compiled_kernels() == before
    for _ in range(10):
        expect_same(ours, x=normal(1, 2, 7, 8))
    assert compiled_kernels() > before


def test_layers_behind_a_size_that_depends_on_the_data_are_taken(capfd):
    graph = """(float[1,2,9] x, bool[9] keep) => (float[1,3,n] y) {
        kept = Compress<axis=2>(x, keep)  y = Conv<pads=[1,1]>(kept, k) }"""
    save(graph, k=normal(3, 2, 3))
    ours = session()
    assert "Hone runs 1 of 2 nodes" in capfd.readouterr().err
    for count in (9, 1, 4):
        expect_same(ours, x=normal(1, 2, 9), keep=np.arange(9) < count)


def test_a_branch_is_left_and_gets_what_it_reads(capfd):
    graph = """(float[3,8] x, bool c) => (float[3,6] y) {
        h = MatMul(x, v)
        y = If<then_branch = a () => (float[3,6] p) { p = MatMul(h, w) },
               else_branch = b () => (float[3,6] q) { q = Neg(h) }>(c) }"""
    save(graph, v=normal(8, 6), w=normal(6, 6))
    ours = session()
    assert capfd.readouterr().err.count("took 1 nodes up to 'h'") == 1
    for choice in (True, False):
        expect_same(ours, x=normal(3, 8), c=np.array(choice))


def test_threads_share_a_session():
    save("(float[n,256] x) => (float[n,256] y) { y = MatMul(x, v) }", v=normal(256, 256))
    ours = session(threads=2)
    inputs = [normal(1 + i % 40, 256) for i in range(60)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda x: ours.run(None, {"x": x})[0], inputs))
    for x, y in zip(inputs, together, strict=True):
        np.testing.assert_allclose(y, ours.run(None, {"x": x})[0], atol=1e-4)


def test_a_run_starts_no_threads_of_its_own():
    save("(float[256,256] x) => (float[256,256] y) { y = MatMul(x, v) }", v=normal(256, 256))
    ours = session(threads=2)
    before = set(os.listdir("/proc/self/task"))
    ours.run(None, {"x": normal(256, 256)})
    assert set(os.listdir("/proc/self/task")) <= before


def test_a_race_reports_both_times_and_keeps_only_a_winner(capfd):
    save_layers()
    ours = session(race=True)
    verdict = re.search(
        r"(took|left) 3 nodes.* ([\d.]+) ms to ONNX Runtime's ([\d.]+)", capfd.readouterr().err
    )
    times = float(verdict[2]), float(verdict[3])
    assert times[0] <= times[1] if verdict[1] == "took" else times[0] >= times[1]
    expect_same(ours, x=normal(3, 8))


def test_an_index_out_of_range_is_an_error():
    graph = "(int64[2] i) => (float[2,4] y) { e = Gather(table, i)  y = MatMul(e, w) }"
    save(graph, table=normal(5, 8), w=normal(8, 4))
    with pytest.raises(Exception, match="not among its 5 entries"):
        session().run(None, {"i": np.array([0, 5])})


def test_it_finds_what_compile_has_tuned(capfd):
    save_layers("rows")
    hone.Client().compile("net.onnx", time="2s", threads=1, dim={"rows": (1, 20)})
    expect_same(session(dim={"rows": (1, 20)}), x=normal(7, 8))
    assert "2 steps, 2 of them tuned, for rows=1:20" in capfd.readouterr().err


def test_what_it_tunes_serves_a_machine_without_a_compiler(capfd, monkeypatch, tmp_path):
    save_layers()
    session("net.db", time="2s")
    assert "2 of them tuned" in capfd.readouterr().err
    hone.Client("net.db").snapshot(out="net.snapshot", prebuild=True)
    monkeypatch.setenv("HONE_CACHE_DIR", str(tmp_path / "empty"))
    monkeypatch.setenv("HONE_CXX", "no-such-compiler")
    expect_same(session("net.snapshot"), x=normal(3, 8))
    assert "Hone runs 3 of 3 nodes" in capfd.readouterr().err
    expect_same(session(), x=normal(3, 8))
    assert re.search(r"left 3 nodes.*not prebuilt", capfd.readouterr().err)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"time": "soon"}, "soon"), ({"isa": "avx2 avx512"}, "not one word"), ({"max_error": 2}, "2")],
)
def test_a_bad_option_is_refused_by_name(options, message):
    save_layers()
    with pytest.raises(Exception, match=message):
        session(**options)
    with pytest.raises(hone.BadInputError, match=r"typo\.db does not exist"):
        session("typo.db")


def test_a_c_program_registers_it():
    root = Path(__file__).parents[2]
    (headers,) = root.glob("build/onnxruntime/include/onnxruntime/core/session")
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    Path("libonnxruntime.so.1").symlink_to(library)
    flags = [f"-I{headers}", library, "-Wl,-rpath,.,--allow-shlib-undefined", "-o", "example"]
    subprocess.run(["cc", root / "examples/onnxruntime.c", *flags], check=True)
    save_layers()
    command = ["./example", hone.onnxruntime.library_path(), "net.onnx"]
    libraries = {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
    done = subprocess.run(command, env=os.environ | libraries, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "ms to ONNX Runtime's" in done.stderr


def test_the_library_links_neither_onnx_runtime_nor_protobuf():
    needed = subprocess.check_output(["ldd", hone.onnxruntime.library_path()], text=True)
    assert "libsqlite3" in needed
    assert not re.search("onnx|protobuf", needed)
