#include "bench/contest/serve.h"

#include <iostream>

namespace hone::bench {

void serve(const std::vector<Contender>& ways, const Path& folder, nlohmann::json about) {
  const auto send = [](const nlohmann::json& answer) { std::cout << answer << '\n' << std::flush; };
  about["ways"] = nlohmann::json::array();
  for (const Contender& way : ways) about["ways"].push_back(way.name);
  send(about);
  std::string request;
  for (size_t way = 0; std::cin >> request >> way;) {
    if (request == "turn") {
      send(take_turn(ways.at(way)));
    } else {
      const Bytes output = ways.at(way).output();
      write_file(folder / "output", {reinterpret_cast<const char*>(output.data()), output.size()});
      send(nullptr);
    }
  }
}

}  // namespace hone::bench
