// The files of a Program's code, by their paths.
#pragma once

#include <map>
#include <memory>
#include <string>

namespace hone {

// It is a value. A coordinator has thousands of Programs out that differ only in their constants,
// so those of `shared` keep one copy of the texts and their digests until they are edited.
class SourceFiles {
 public:
  using ByPath = std::map<std::string, std::string>;

  SourceFiles() = default;
  SourceFiles(std::initializer_list<ByPath::value_type> texts) : own_(texts) {}
  static SourceFiles shared(ByPath texts);

  const ByPath& texts() const { return shared_ ? shared_->texts : own_; }
  std::shared_ptr<const ByPath> digests() const;
  ByPath& edit();

  bool operator==(const SourceFiles& other) const {
    return &texts() == &other.texts() || texts() == other.texts();
  }

 private:
  struct Shared {
    ByPath digests;
    ByPath texts;
  };

  std::shared_ptr<const Shared> shared_;
  ByPath own_;  // It is empty while the texts are shared.
};

}  // namespace hone
