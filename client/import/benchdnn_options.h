// The options in a benchdnn list, which hold for the descriptors after them. See docs/importing.md.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/import/benchdnn.h"

namespace hone {

class BenchdnnOptions {
 public:
  // Rejects an option that would change a problem in a way that no workload can.
  void set(const std::string& name, const std::string& values);

  // An option may list several values. Each combination of them gives a workload, and the distinct
  // ones are returned, validated.
  std::vector<Workload> workloads(const BenchdnnDescriptor& descriptor, bool transposed) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace hone
