#include "schema/source_files.h"

#include <utility>

#include "base/text.h"

namespace hone {
namespace {

SourceFiles::ByPath digests_of(const SourceFiles::ByPath& texts) {
  SourceFiles::ByPath digests;
  for (const auto& [path, text] : texts) digests[path] = digest(text);
  return digests;
}

}  // namespace

SourceFiles SourceFiles::shared(ByPath texts) {
  SourceFiles files;
  files.shared_ = std::make_shared<Shared>(Shared{digests_of(texts), std::move(texts)});
  return files;
}

std::shared_ptr<const SourceFiles::ByPath> SourceFiles::digests() const {
  if (shared_) return {shared_, &shared_->digests};
  return std::make_shared<ByPath>(digests_of(own_));
}

SourceFiles::ByPath& SourceFiles::edit() {
  if (shared_) own_ = std::exchange(shared_, nullptr)->texts;
  return own_;
}

}  // namespace hone
