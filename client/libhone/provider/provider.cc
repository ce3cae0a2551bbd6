// The two entries that make libhone a plug-in provider of ONNX Runtime, and the objects behind
// them. It links nothing of ONNX Runtime: every call goes through the table that it is given.
#include <cstdio>

#include "client/libhone/provider/claims.h"

namespace hone::provider {
namespace {

constexpr const char* kProviderName = "HoneExecutionProvider";
constexpr uint32_t kOldestVersion = 23;

// ONNX Runtime keeps a provider's options among the session's, with a prefix.
std::map<std::string, std::string> options_in(const OrtSessionOptions* session) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  const std::string prefix = fmt::format("ep.{}.", to_lower(kProviderName));
  std::map<std::string, std::string> options;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key.starts_with(prefix)) options[key.substr(prefix.size())] = value;
  }
  return options;
}

// There is one for each session. ONNX Runtime takes it to allow concurrent runs.
class Provider : public OrtEp {
 public:
  Provider(uint32_t version, const OrtSessionOptions* session, const OrtLogger* logger)
      : OrtEp{kOldestVersion}, version_(version), settings_(options_in(session)), logger_(logger) {
    GetName = [](const OrtEp*) noexcept { return kProviderName; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph,
                       OrtEpGraphSupportInfo* support) noexcept {
      return status_of(
          [&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), support); });
    };
    Compile = [](OrtEp* self, const OrtGraph**, const OrtNode** nodes, size_t count,
                 OrtNodeComputeInfo** parts, OrtNode**) noexcept {
      return status_of([&] {
        for (size_t i = 0; i < count; ++i)
          parts[i] = static_cast<Provider*>(self)->part_for(Ort::ConstNode(nodes[i]));
      });
    };
    // The provider owns the parts, and outlasts their nodes.
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo**, size_t) noexcept {};
  }

 private:
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) {
    // ONNX Runtime 1.24 gives the parts of two graphs the same name, and then refuses them.
    if (graph.GetParentNode() != nullptr) return;
    Claims claims = claim_parts(Listing(graph, version_ > kOldestVersion), settings_);
    for (const std::string& line : claims.report) {
      if (settings_.is_verbose) fmt::print(stderr, "hone: {}\n", line);
      logger_.LogMessage(claims.has_faults ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO,
                         "libhone", 0, "GetCapability", line.c_str());
    }
    const OrtNodeFusionOptions options = {kOldestVersion, /*drop_constant_initializers=*/true};
    offered_.clear();
    for (auto& [nodes, part] : claims.taken) {
      Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(),
                                                                          nodes.size(), &options));
      offered_.push_back(std::move(part));
    }
  }

  // Within a graph, the name of an output tells a part.
  CompiledPart* part_for(Ort::ConstNode node) {
    const std::string output = node.GetOutputs().at(0).GetName();
    for (std::unique_ptr<CompiledPart>& part : offered_) {
      if (!part ||
          std::ranges::count(part->first_plan().model().outputs, output, &graph::Port::name) == 0)
        continue;
      part->stand_for(node);
      return compiled_.emplace_back(std::move(part)).get();
    }
    fail("Hone has offered no part that gives '{}'", printable(output));
  }

  uint32_t version_;
  Settings settings_;
  Ort::Logger logger_;
  std::vector<std::unique_ptr<CompiledPart>> offered_;
  std::vector<std::unique_ptr<CompiledPart>> compiled_;
};

class Factory : public OrtEpFactory {
 public:
  explicit Factory(uint32_t version) : OrtEpFactory{kOldestVersion}, version_(version) {
    GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "Hone"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return 0U; };
    GetVersion = [](const OrtEpFactory*) noexcept { return hone_version(); };
    GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                             size_t count, OrtEpDevice** found, size_t room,
                             size_t* found_count) noexcept -> OrtStatus* {
      *found_count = 0;
      for (const OrtHardwareDevice* device : std::span(devices, room > 0 ? count : 0)) {
        if (Ort::ConstHardwareDevice(device).Type() != OrtHardwareDeviceType_CPU) continue;
        *found_count = 1;
        return status_of([&] {
          Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(self, device, nullptr, nullptr, found));
        });
      }
      return nullptr;
    };
    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                  const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* session,
                  const OrtLogger* logger, OrtEp** provider) noexcept {
      return status_of([&] {
        *provider =
            std::make_unique<Provider>(static_cast<Factory*>(self)->version_, session, logger)
                .release();
      });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };
    // It works in the memory that ONNX Runtime has for the CPU, and has no streams.
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept -> OrtStatus* {
      *allocator = nullptr;
      return nullptr;
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
      *transfer = nullptr;
      return nullptr;
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  }

 private:
  uint32_t version_;
};

}  // namespace
}  // namespace hone::provider

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
extern "C" HONE_API OrtStatus* CreateEpFactories(const char*, const OrtApiBase* base,
                                                 const OrtLogger*, OrtEpFactory** factories,
                                                 size_t room, size_t* count) {
  using namespace hone::provider;
  // Asking for a table that is too new would print an error.
  const std::vector<std::string> numbers = hone::split(base->GetVersionString(), '.');
  const int64_t minor = numbers.size() > 1 && numbers[0] == "1"
                            ? hone::parse_integer(numbers[1]).value_or(0)
                            : ORT_API_VERSION;
  if (minor < kOldestVersion || room == 0)
    return base->GetApi(1)->CreateStatus(ORT_NOT_IMPLEMENTED,
                                         "Hone needs ONNX Runtime 1.23 or later");
  const auto version = static_cast<uint32_t>(std::min<int64_t>(minor, ORT_API_VERSION));
  Ort::InitApi(base->GetApi(version));
  return status_of([&] {
    factories[0] = new Factory(version);
    *count = 1;
  });
}

extern "C" HONE_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<hone::provider::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
