#include "client/export/interface.h"

namespace hone {

Blanks Interface::opencl_blanks() const {
  Blanks blanks = {{"target", answer_.problem.target.name()}};
  if (const std::string arguments = limits(); !arguments.empty())
    blanks["pack"] = fmt::format("  call.check({});\n", arguments);
  int kernels = 0;
  for (const auto& [blank, launches] :
       {std::pair{"pack", &program_.pack}, {"run", &program_.run}}) {
    std::string& text = blanks[blank];
    for (const Launch& launch : *launches) {
      blanks["entries"] += fmt::format("{{\"{}\", {}}}, ", launch.entry, launch.group.at(0));
      text += fmt::format("  call.launch({}, {}, {}, {{{}}});\n", kernels++, launch.grid.at(0),
                          launch.slice > 0 ? launch.slice : launch.grid[0], pointers_for(launch));
    }
  }
  return blanks;
}

}  // namespace hone
