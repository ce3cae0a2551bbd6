#include "tests/support/boards.h"

#include <algorithm>

#include "base/process.h"

namespace hone::test {

MadeUpBoard::MadeUpBoard(const std::string& chip, const std::vector<Cores>& clusters,
                         const std::string& gpu) {
  std::string info;
  for (const Cores& cores : clusters) {
    for (int i = 0; i < cores.count; ++i) {
      const int number = processors_.emplace_back(static_cast<int>(processors_.size()));
      info += fmt::format(
          "processor\t: {}\nBogoMIPS\t: 48.00\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\n"
          "CPU architecture: 8\nCPU variant\t: {:#x}\nCPU part\t: {:#x}\nCPU revision\t: 0\n\n",
          number, cores.variant, cores.part);
      const std::string folder = fmt::format("sys/devices/system/cpu/cpu{}/", number);
      write(folder + "cpu_capacity", std::to_string(cores.capacity));
      write(folder + "topology/thread_siblings_list", std::to_string(number));
      write(folder + "cpufreq/scaling_governor", "schedutil");
      for (const char* file : {"cpuinfo_max_freq", "scaling_max_freq", "scaling_cur_freq"})
        write(folder + "cpufreq/" + file, std::to_string(cores.top_khz));
    }
  }
  write("proc/cpuinfo", info + "Serial\t\t: 0000000000000000");
  write("sys/devices/system/cpu/online", fmt::format("0-{}", processors_.back()));
  write("sys/devices/system/cpu/modalias", "cpu:type:aarch64:feature:,0000,0001");
  write_file(root() / "sys/firmware/devicetree/base/compatible",
             fmt::format("maker,some-board{0}{1}{0}", '\0', chip));
  for (const auto& [name, rate] : {std::pair<std::string, int>{gpu, 800}, {"dmc", 2112}}) {
    write("sys/class/devfreq/" + name + "/governor", "simple_ondemand");
    for (const char* file : {"/cur_freq", "/max_freq"})
      write("sys/class/devfreq/" + name + file, fmt::format("{}000000", rate));
  }
  write("sys/class/thermal/thermal_zone0/temp", "46250");
  write("sys/class/thermal/thermal_zone1/temp", "51000");
  int cooler = 0;
  for (const std::string& type :
       {std::string("pwm-fan"), std::string("cpufreq-cpu4"), "devfreq-" + gpu}) {
    const std::string folder = fmt::format("sys/class/thermal/cooling_device{}/", cooler++);
    write(folder + "type", type);
    write(folder + "cur_state", "0");
  }
}

MadeUpBoard MadeUpBoard::rk3399() {
  return {"rockchip,rk3399",
          {{4, 0xd03, 0, 381, 1416000}, {2, 0xd08, 0, 1024, 1800000}},
          "ff9a0000.gpu"};
}

MadeUpBoard MadeUpBoard::rk3588() {
  return {"rockchip,rk3588",
          {{4, 0xd05, 2, 414, 1800000}, {2, 0xd0b, 4, 1024, 2352000}, {2, 0xd0b, 4, 1002, 2304000}},
          "fb000000.gpu"};
}

void MadeUpBoard::write(const std::string& file, const std::string& text) const {
  write_file(root() / file, text + "\n");
}

cpu::Machine MadeUpBoard::machine(const std::vector<std::string>& features) const {
  return {root(), Architecture::aarch64, processors_,
          [=](const std::string& feature) { return std::ranges::count(features, feature) > 0; }};
}

std::optional<Path> board_worker() {
  if (!find_program("qemu-aarch64")) return std::nullopt;
  return find_program(source_path("build/hone-board/bin/hone-worker"));
}

ScopedVariable emulate(const std::string& cpu) {
  return {"HONE_EMULATOR", "qemu-aarch64 -cpu " + cpu};
}

Target arm_target(const std::string& isa, int threads) {
  return {.model = "arm", .isa = isa, .threads = threads, .l2_bytes = 256 << 10};
}

}  // namespace hone::test
