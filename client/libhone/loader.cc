#include "client/libhone/loader.h"

#include <set>

#include "kernels/lookup/lookup.h"
#include "kernels/lookup/similarity.h"
#include "kernels/runtime/discovery.h"
#include "kernels/verify/check_once.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

class Loader {
 public:
  Loader(const Snapshot& snapshot, const Query& query, const Request& request)
      : snapshot_(snapshot), query_(query), device_number_(request.device) {
    try {
      cache_.emplace();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::bad_input) throw;
    }
    if (cache_ && cache_->is_writable()) return;
    if (cache_ && !cache_->refusal().empty()) cache_note_ = cache_->refusal();
    scratch_ = std::make_shared<ScratchFolder>();
    cache_.emplace(scratch_->path());
  }

  // The result is empty if it cannot be used, which is then among the faults.
  std::optional<LoadedCode> attempt(Answer answer) try {
    const Program program = answer.kernel.program;
    if (!tried_.insert(program.id()).second) return std::nullopt;
    what_ = fmt::format("the {} match ({})", name(answer.match), answer.kernel.candidate.family);
    std::optional<Device> device = device_for(program, query_.problem.target);
    if (!device) fail("this machine cannot run code for {}", answer.problem.target.name());
    device->number = device_number_.value_or(device->number);
    Library library = library_of(program, *device);
    const Library trusted =
        program.trusted.empty() ? Library() : library_of(program.trusted[0], *device);
    check_once(program, library.path, trusted.path, *device, query_.max_error, *cache_);
    if (!faults_.empty()) answer.add_note(faults());
    if (scratch_) answer.add_note(cache_note_);
    return LoadedCode{std::move(answer), *device, scratch_, std::move(library)};
  } catch (const Error& error) {
    faults_.push_back(fmt::format("{} was not used: {}", what_, printable(error.what(), 600)));
    return std::nullopt;
  }

  // Tries the answers that `source` gives on other targets with no more threads, the closest first.
  template <class Source>
  std::optional<LoadedCode> attempt_prebuilt(const Source& source) {
    if (!lacks_compiler_) return std::nullopt;
    const Problem& asked = query_.problem;
    std::vector<Problem> others;
    for (const Target& target : snapshot_.targets()) {
      if (target.threads <= asked.target.threads)
        others.push_back({asked.workload, target, asked.cache});
    }
    for (const Problem& other : by_distance(asked, others)) {
      Answer answer = source(Query{other, query_.max_error, query_.family});
      if (!device_for(answer.kernel.program) || !snapshot_.binary(answer.kernel.program)) continue;
      if (answer.match == Match::exact) answer.match = Match::compatible;
      answer.problem = asked;
      answer.add_note(fmt::format("prebuilt for {} ({})", other.target.name(),
                                  differences(other.target, asked.target)));
      if (std::optional<LoadedCode> code = attempt(std::move(answer))) return code;
    }
    return std::nullopt;
  }

  std::string faults() const { return join(faults_, "; "); }

 private:
  Library library_of(const Program& program, const Device& device) {
    if (const auto binary = snapshot_.binary(program)) return cache_->adopt(*binary);
    try {
      cache_->compiler_for(program, device.number);
    } catch (const Error& error) {
      lacks_compiler_ = true;
      fail("it is not prebuilt (`hone db snapshot --prebuild`), and {}", error.what());
    }
    return cache_->build(program, {}, device.number).value();
  }

  const Snapshot& snapshot_;
  const Query& query_;
  std::optional<int> device_number_;
  std::shared_ptr<const ScratchFolder> scratch_;
  std::optional<CompileCache> cache_;
  std::string cache_note_ = "the compile cache is not writable; HONE_CACHE_DIR names one";
  std::set<std::string> tried_;
  std::string what_;
  std::vector<std::string> faults_;
  bool lacks_compiler_ = false;
};

}  // namespace

LoadedCode load_code(const Deployment& deployment, const Query& query, const Request& request,
                     std::optional<Answer> first) {
  const Snapshot& snapshot = deployment.snapshot();
  const auto best = [&](const Query& each) { return look_up(snapshot, each); };
  const auto fallback = [](const Query& each) {
    return default_answer(each, "this is the default config");
  };
  Loader loader(snapshot, query, request);
  std::optional<LoadedCode> code =
      loader.attempt(first ? *std::move(first) : deployment.answer(query, request));
  if (!request.require_exact) {
    if (!code) code = loader.attempt_prebuilt(best);
    if (!code) code = loader.attempt(fallback(query));
    if (!code) code = loader.attempt_prebuilt(fallback);
  }
  if (!code) fail("no kernel for '{}': {}", to_text(query.problem.workload), loader.faults());
  return std::move(*code);
}

}  // namespace hone
