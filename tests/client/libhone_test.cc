// libhone, through its C functions.
#include <bit>
#include <list>
#include <thread>

#include "kernels/cpu/host.h"
#include "kernels/cuda/queue.h"
#include "kernels/opencl/queue.h"
#include "kernels/runtime/discovery.h"
#include "store/sqlite.h"
#include "tests/support/deployment.h"
#include "tests/support/gpus.h"

namespace hone::test {
namespace {

using testing::StrEq;
using Floats = std::vector<float>;

constexpr const char* kGemm = "gemm m=2 n=2 k=3 b=nk epilogue=bias+relu";
constexpr const char* kOther = "gemm m=4 n=2 k=3 b=nk epilogue=bias+relu";
constexpr const char* kConv = "conv c=1 k=1 in=64x64 filter=3x3 pad=1";
const Floats kInput = {1, 2, 3, 4, 5, 6};
const Floats kWeights = {1, 0, -1, 1, 1, 1};
const Floats kBias = {1, -4};
const Floats kOutput = {0, 2, 0, 11};

Handle<hone_layer> packed(const Handle<hone_kernel>& kernel) {
  return pack(kernel, {view(kernel, HONE_CONSTANT, 0, kWeights.data()),
                       view(kernel, HONE_CONSTANT, 1, kBias.data())});
}

Floats output_of(const Handle<hone_kernel>& kernel) {
  Floats y(4);
  const DLTensor input = view(kernel, HONE_INPUT, 0, kInput.data());
  const DLTensor output = view(kernel, HONE_OUTPUT, 0, y.data());
  EXPECT_EQ(hone_run(packed(kernel).get(), &input, 1, &output, 1, nullptr), HONE_OK)
      << hone_last_error();
  return y;
}

class Libhone : public ProgramTest {
 protected:
  void tune(const char* workload, const std::function<void(Finalist&)>& change = {},
            const Target& target = cpu::host_targets().at(0)) const {
    store_best(path("hone.db"), {parse_workload(workload), target}, 2, 1, change);
  }
  Handle<hone_snapshot> snapshot(Arguments more = {}) const {
    more.insert(more.begin(), {"db", "snapshot", "--out", "kernels.snapshot", "--json"});
    hone(more).json();
    return reopened();
  }
  Handle<hone_snapshot> reopened() const { return open_snapshot(path("kernels.snapshot").c_str()); }
  void edit_snapshot(const std::string& change) const {
    sql::Connection(path("kernels.snapshot"), sql::Connection::Mode::write).script(change);
  }

 private:
  ScopedVariable cache_{"HONE_CACHE_DIR", path("cache")};
};

void add_code(Finalist& best, const std::string& code) {
  best.program.code.files.edit().at(best.program.code.main_file) += code;
}

TEST_F(Libhone, LooksUpAsTheCommandLineDoesAndRecordsEachMissOnce) {
  tune(kGemm);
  tune(kConv, {}, made_up_target());
  const auto opened = snapshot();
  write_file(path("misses.txt"), "gemm m=9 n=9 k=9");
  ASSERT_EQ(hone_record_misses(opened.get(), path("misses.txt").c_str()), HONE_OK);
  for (const char* workload : {kGemm, kOther, kOther, "conv c=1 k=1 in=4 filter=1"}) {
    const Json due = hone({"best", workload, "--json"}).json();
    const auto best = look_up_in(opened, workload);
    EXPECT_EQ(std::tuple(due["match"], due["target"], due["family"], due.value("time_us", 0.0)),
              std::tuple(best->match, best->target, best->family, best->time_us));
  }
  const std::string named = "cache=cold target=" + made_up_target().name();
  EXPECT_THAT(look_up_in(opened, kConv, named.c_str())->note, HasSubstr("warm weights"));

  const auto second = reopened();
  hone_record_misses(second.get(), path("misses.txt").c_str());
  const hone_best* best = nullptr;
  EXPECT_EQ(hone_lookup(second.get(), kOther, "require=exact", &best), HONE_NO_MATCH);
  const Json missed = hone({"workloads", "misses.txt", "--json"}).json()["workloads"];
  EXPECT_EQ(missed.size(), 3);
  EXPECT_EQ(missed[1], (Json{{"workload", kOther}, {"count", 1}, {"macs", 24}}));
  EXPECT_EQ(hone_record_misses(opened.get(), path("hone.db").c_str()), HONE_BAD_INPUT);
  write_file(path("admin.join"), "hone://token@host:7400\n");
  EXPECT_EQ(hone_record_misses(opened.get(), path("admin.join").c_str()), HONE_BAD_INPUT);
}

TEST_F(Libhone, BadArgumentsAreNamed) {
  const auto empty = open_snapshot(nullptr);
  for (const auto& [options, message] : std::map<std::string, std::string>{
           {"thread=2", "option=thread is not one of target, isa, threads"},
           {"threads=0", "threads=0 is not a whole number from 1"},
           {"cache", "not of the form KEY=VALUE"},
           {"cache=warm cache=cold", "given twice"},
           {"max_error=1e-3x", "not a number"},
           {"device=1", "chooses among GPUs"},
           {"target=abacus", "abacus"}}) {
    hone_kernel* kernel = nullptr;
    EXPECT_EQ(hone_load(empty.get(), kGemm, options.c_str(), &kernel), HONE_BAD_INPUT);
    EXPECT_THAT(hone_last_error(), HasSubstr(message));
  }
  EXPECT_EQ(load_from(empty, nullptr), nullptr);
  EXPECT_THAT(hone_last_error(), StrEq("workload is null"));
  tune(kGemm);
  write_file(path("text"), "gemm m=1 n=1 k=1\n");
  for (const char* file : {"hone.db", "text", "missing", "."}) {
    EXPECT_EQ(open_snapshot(path(file).c_str()), nullptr);
    EXPECT_THAT(hone_last_error(), HasSubstr(path(file).string()));
  }
  EXPECT_FALSE(std::filesystem::exists(path("missing")));
  EXPECT_THAT(hone({"db", "snapshot", "--out", "hone.db"}).err, HasSubstr("is not a snapshot"));
}

TEST_F(Libhone, TensorsAreCheckedBeforeAnythingRuns) {
  auto kernel = load_from(open_snapshot(nullptr), kGemm);
  const auto layer = packed(kernel);
  Floats y(4, -1);
  const DLTensor right = view(kernel, HONE_INPUT, 0, kInput.data());
  const DLTensor output = view(kernel, HONE_OUTPUT, 0, y.data());
  std::array<int64_t, 2> sizes = {3, 2};
  const std::map<std::string, std::function<void(DLTensor&)>> faults = {
      {"input has the shape 3x2, but must be 2x3", [&](DLTensor& x) { x.shape = sizes.data(); }},
      {"axis 1 has the stride 2", [&](DLTensor& x) { x.strides = sizes.data(); }},
      {"input is int32, but must be float32", [](DLTensor& x) { x.dtype.code = kDLInt; }},
      {"input is on CUDA device 0", [](DLTensor& x) { x.device.device_type = kDLCUDA; }},
      {"not aligned", [](DLTensor& x) { x.byte_offset = 2; }},
      {"has no data", [](DLTensor& x) { x.data = nullptr; }},
      {"no valid shape", [](DLTensor& x) { x.ndim = -1; }},
      {"output overlaps input", [&](DLTensor& x) { x.data = &y[3]; }}};
  for (const auto& [message, spoil] : faults) {
    DLTensor input = right;
    spoil(input);
    EXPECT_EQ(hone_run(layer.get(), &input, 1, &output, 1, nullptr), HONE_BAD_INPUT);
    EXPECT_THAT(hone_last_error(), HasSubstr(message));
  }
  EXPECT_EQ(pack(kernel, {right}), nullptr);
  EXPECT_THAT(hone_last_error(), HasSubstr("constants are [weights, bias], but 1 were given"));
  EXPECT_EQ(y, Floats(4, -1));
  EXPECT_EQ(output_of(kernel), kOutput);
}

TEST_F(Libhone, ThreadsShareEverything) {
  tune(kGemm);
  const auto opened = snapshot();
  const auto blur = load_from(opened, kConv, "family=winograd");
  const Floats ones(9, 1);
  const auto layer = pack(blur, {view(blur, HONE_CONSTANT, 0, ones.data())});
  std::vector<std::jthread> threads;
  for (const float level : {1.0F, 2.0F, 3.0F}) {
    threads.emplace_back([&, level] {
      EXPECT_EQ(output_of(load_from(opened, kGemm)), kOutput);
      const Floats x(4096, level);
      Floats y(4096);
      const DLTensor input = view(blur, HONE_INPUT, 0, x.data());
      const DLTensor output = view(blur, HONE_OUTPUT, 0, y.data());
      for (int run = 0; run < 100; ++run) {
        ASSERT_EQ(hone_run(layer.get(), &input, 1, &output, 1, nullptr), HONE_OK);
        ASSERT_NEAR(y[65 + 64 * (run % 60)], 9 * level, 1e-3);
        ASSERT_THAT(look_up_in(opened, kGemm)->match, StrEq("exact"));
      }
    });
  }
}

TEST_F(Libhone, AKernelThatIsWrongOrCrashesHereGivesWayToTheDefault) {
  const std::map<std::string, std::function<void(Finalist&)>> faults = {
      {"hone-check: ", [](Finalist& best) { best.program.run.clear(); }},
      {"killed by signal",
       [](Finalist& best) { add_code(best, "static int crash = (__builtin_trap(), 0);"); }},
      {"nonsense", [](Finalist& best) { add_code(best, "nonsense"); }}};
  for (const auto& [message, spoil] : faults) {
    std::filesystem::remove(path("hone.db"));
    tune(kGemm, spoil);
    const auto opened = snapshot();
    const auto kernel = load_from(opened, kGemm);
    EXPECT_EQ(output_of(kernel), kOutput);
    EXPECT_THAT(hone_kernel_best(kernel.get())->match, StrEq("default"));
    EXPECT_THAT(hone_kernel_best(kernel.get())->note, HasSubstr(message));
    EXPECT_EQ(load_from(opened, kGemm, "require=exact"), nullptr);
  }
}

TEST_F(Libhone, AKernelIsCheckedOnceForEachCompiler) {
  if (!find_program("clang++")) return skip_for_lack("there is no clang++");
  tune(kGemm, [&](Finalist& best) {
    add_code(best, fmt::format("\n#include <stdio.h>\n__attribute__((constructor)) void mark() {{"
                               "FILE* f = fopen({}, \"a\"); fputc('x', f); fclose(f); }}",
                               Json(path("loads").string()).dump()));
  });
  EXPECT_NE(load_from(snapshot(), kGemm, "require=exact"), nullptr);
  EXPECT_NE(load_from(reopened(), kGemm, "require=exact"), nullptr);
  EXPECT_EQ(read_file(path("loads"), 9), "x");
  const ScopedVariable compiler("HONE_CXX", "clang++");
  EXPECT_NE(load_from(reopened(), kGemm, "require=exact"), nullptr);
  EXPECT_EQ(read_file(path("loads"), 9), "xx");
}

TEST_F(Libhone, APrebuiltSnapshotNeedsNeitherACompilerNorACache) {
  Target older = cpu::host_targets().back().with_threads(1);
  older.model = "Another";
  tune(kGemm, {}, older);
  const auto plain = snapshot();
  const auto prebuilt = snapshot({"--prebuild", kGemm, kOther});
  const ScopedVariable compiler("HONE_CXX", "missing");
  const ScopedVariable cache("HONE_CACHE_DIR", "/dev/null/cache");
  EXPECT_EQ(load_from(plain, kGemm), nullptr);
  EXPECT_THAT(hone_last_error(), HasSubstr("--prebuild"));
  const auto kernel = load_from(prebuilt, kGemm);
  EXPECT_EQ(output_of(kernel), kOutput);
  EXPECT_THAT(hone_kernel_best(kernel.get())->match, StrEq("compatible"));
  EXPECT_THAT(hone_kernel_best(kernel.get())->note, HasSubstr("not writable"));
  EXPECT_THAT(hone_kernel_best(load_from(prebuilt, kOther).get())->match, StrEq("nearest"));
}

TEST_F(Libhone, ASnapshotIsFilteredAndALaterReleasesStillOpens) {
  tune(kGemm);
  tune(kConv);
  tune(kConv, {}, made_up_target());
  const auto bests = [&](Arguments more) {
    more.insert(more.begin(), {"db", "snapshot", "--out", "some.snapshot", "--json"});
    return hone(more).json()["bests"];
  };
  EXPECT_EQ(bests({}), 3);
  EXPECT_EQ(bests({kConv}), 2);
  EXPECT_EQ(bests({"--target", made_up_target().name()}), 1);

  snapshot();
  edit_snapshot(R"(
      ALTER TABLE finalists ADD COLUMN energy REAL; CREATE TABLE later (a);
      INSERT INTO targets VALUES ('npu-1', 'npu', 'm', 'c', 'i', 1, 0, 0, 0);
      UPDATE finalists SET workload = workload || ' sparsity=2' WHERE workload LIKE 'conv%')");
  EXPECT_EQ(output_of(load_from(reopened(), kGemm, "require=exact")), kOutput);
  EXPECT_THAT(look_up_in(reopened(), kConv)->match, StrEq("default"));
  edit_snapshot("UPDATE finalists SET program_version = 99");
  EXPECT_EQ(output_of(load_from(reopened(), kGemm)), kOutput);
}

TEST_F(Libhone, ADamagedSnapshotNeverRunsItsCode) {
  tune(kGemm);
  for (const char* damage : {"UPDATE binaries SET bytes = zeroblob(99)",
                             "UPDATE sources SET text = replace(text, '+', '-')"}) {
    snapshot({"--prebuild"});
    edit_snapshot(damage);
    EXPECT_EQ(load_from(reopened(), kGemm, "require=exact"), nullptr);
    EXPECT_THAT(hone_last_error(), HasSubstr("damaged"));
  }
}

TEST_F(Libhone, ALayerRunsOnTheThreadsThatItsCallerBrings) {
  constexpr int64_t kSide = 256;
  const auto kernel = load_from(open_snapshot(nullptr), "gemm m=256 n=256 k=256");
  ASSERT_NE(kernel, nullptr) << hone_last_error();
  std::vector<float> ones(kSide * kSide, 1);
  std::vector<float> sums(kSide * kSide);
  const auto tensor = [&](hone_use use, std::vector<float>& values) {
    const hone_tensor& due = *hone_kernel_tensor(kernel.get(), use, 0);
    return DLTensor{values.data(), due.device, due.ndim, due.dtype,
                    const_cast<int64_t*>(due.shape)};
  };
  const DLTensor weights = tensor(HONE_CONSTANT, ones);
  const DLTensor input = tensor(HONE_INPUT, ones);
  const DLTensor output = tensor(HONE_OUTPUT, sums);
  hone_layer* made = nullptr;
  ASSERT_EQ(hone_pack(kernel.get(), &weights, 1, nullptr, &made), HONE_OK);
  const std::unique_ptr<hone_layer, void (*)(hone_layer*)> layer(made, hone_layer_free);

  int asked = 1;
  const hone_threads only_the_last{[](void* pool, int count, void (*work)(void*, int), void* job) {
                                     *static_cast<int*>(pool) = count;
                                     work(job, count - 1);
                                   },
                                   &asked};
  ASSERT_EQ(hone_run_on(layer.get(), &input, 1, &output, 1, &only_the_last), HONE_OK);
  EXPECT_THAT(sums, testing::Each(kSide));
  int64_t threads = 1;
  for (const auto& [knob, value] : parse_config(hone_kernel_best(kernel.get())->config))
    threads *= knob.ends_with("threads") ? std::get<int64_t>(value) : 1;
  EXPECT_EQ(asked, threads);
  const hone_threads none{};
  EXPECT_EQ(hone_run_on(layer.get(), &input, 1, &output, 1, &none), HONE_BAD_INPUT);
}

TEST_F(Libhone, StaleBestsAreRacedAgain) {
  // The older code is far slower, so that the race has one result however busy the machine is.
  tune(kGemm, [](Finalist& best) {
    best.program.code.files.edit()
        .at(best.program.code.main_file)
        .insert(0, "#define hone_run once\n");
    add_code(best,
             "#undef hone_run\nHONE_ENTRY void hone_run(void* const* arguments, long task, long "
             "thread) {\n"
             "  void (*volatile run)(void* const*, long, long) = once;\n"
             "  for (int i = 0; i < 1000; ++i) run(arguments, task, thread);\n}\n");
  });
  tune(kOther, [](Finalist& best) { best.toolchain = "an older compiler"; });
  tune(kConv, {}, made_up_target());
  EXPECT_THAT(hone_kernel_best(load_from(snapshot(), kGemm).get())->note, HasSubstr("--stale"));
  const auto tune_stale = [&] {
    return hone({"tune", "--stale", "--trials", "1", "--json"}).json()["results"].size();
  };
  ASSERT_EQ(tune_stale(), 2);
  // Finals on a busy machine decide nothing, and leave their bests to the next job.
  EXPECT_TRUE(eventually([&] { return tune_stale() == 0; }));
  for (const char* workload : {kGemm, kOther})
    EXPECT_EQ(hone({"best", workload, "--json"}).json()["stale"], false);
}

// `address` gives a buffer as DLPack has it.
template <class Buffer, class Queue, class Address>
void expect_runs_on(const Queue& queue, void* stream, const char* options, const Address& address) {
  const auto kernel = load_from(open_snapshot(nullptr), kGemm, options);
  ASSERT_NE(kernel, nullptr) << hone_last_error();
  std::list<Buffer> buffers;
  const auto tensor = [&](hone_use use, size_t index, const Floats& values) {
    const auto bytes = std::as_bytes(std::span(values));
    buffers.emplace_back(queue, std::ssize(bytes)).write({bytes.begin(), bytes.end()});
    return view(kernel, use, index, address(buffers.back()));
  };
  const auto layer =
      pack(kernel, {tensor(HONE_CONSTANT, 0, kWeights), tensor(HONE_CONSTANT, 1, kBias)}, stream);
  ASSERT_NE(layer, nullptr) << hone_last_error();
  DLTensor input = tensor(HONE_INPUT, 0, kInput);
  const DLTensor output = tensor(HONE_OUTPUT, 0, Floats(4, -1));
  ASSERT_EQ(hone_run(layer.get(), &input, 1, &output, 1, stream), HONE_OK) << hone_last_error();
  EXPECT_THAT(decode({.shape = {4}}, buffers.back().read()), testing::ElementsAreArray(kOutput));

  input.byte_offset = 4;
  EXPECT_EQ(hone_run(layer.get(), &input, 1, &output, 1, stream), HONE_BAD_INPUT);
  input.device = {kDLCPU, 0};
  EXPECT_EQ(hone_run(layer.get(), &input, 1, &output, 1, stream), HONE_BAD_INPUT);
  EXPECT_THAT(hone_last_error(), HasSubstr("input is on the CPU"));
}

TEST_F(Libhone, ItRunsOnAnEmulatedCudaGpu) {
  const EmulatedGpu gpu;
  const cuda::Queue queue(0);
  expect_runs_on<cuda::DeviceBuffer>(queue, queue.stream(), "target=cuda", [](auto& buffer) {
    return std::bit_cast<void*>(buffer.data());
  });
}

TEST_F(Libhone, ItRunsOnOpenCl) {
  if (devices_if_any(TargetChoice{"opencl"}.backend()).empty())
    return skip_for_lack("this machine has no OpenCL device");
  const opencl::Queue queue(0);
  expect_runs_on<opencl::DeviceBuffer>(queue, queue.get(), "target=opencl device=0",
                                       [](auto& buffer) { return buffer.get(); });
}

TEST_F(Libhone, TheExamplesRun) {
  EXPECT_EQ(run({"deploy-cpp"}).out, "default match\ncorner 4, edge 6, inside 9\n");
  tune(kGemm);
  hone({"tune", "misses.txt", "--threads", "1", "--trials", "1", "--json"}).json();
  snapshot();
  EXPECT_THAT(run({"deploy-cpp", "kernels.snapshot"}).out, HasSubstr("exact match"));
  EXPECT_EQ(run({"deploy-c", "kernels.snapshot"}).out, "exact match\n0 2 0 11\n");
}

TEST_F(Libhone, ItExportsItsFunctionsAloneAndNeedsNoGrpc) {
  const Path library = own_program("../lib/libhone.so");
  for (const std::string& line :
       split(trim(succeed({"nm", "-Dj", "--defined-only", library})), '\n'))
    EXPECT_THAT(to_lower(line),
                testing::ContainsRegex("^(hone_|createepfactories@|releaseepfactory@)"));
  EXPECT_THAT(succeed({"ldd", library}),
              testing::Not(testing::ContainsRegex("grpc|protobuf|onnxruntime")));
}

}  // namespace
}  // namespace hone::test
