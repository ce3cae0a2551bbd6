// Prints the header "constants.h" of a family's default kernel, for an instruction set that this
// processor may lack. scripts/lint-kernels needs that.
#include <cstdio>

#include "kernels/space/catalog.h"
#include "schema/workload_text.h"

int main(int argc, char** argv) try {
  using namespace hone;
  if (argc != 4) reject("usage: hone-print-constants FAMILY ISA WORKLOAD");
  const Target target{BackendId::cpu, "Made Up", "", argv[2], 2, false, 1 << 20};
  const Catalog catalog(parse_workload(argv[3]), target, argv[1]);
  fmt::print("{}", constants_header(catalog.generate(catalog.default_candidate()).code));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
