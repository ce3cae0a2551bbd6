// hone-board/report: verifies and times a fixed set of kernels on each device of a board, with no
// server and no compiler. See docs/boards.md.
#pragma once

namespace hone {

// The worker is started with this as its first argument, and a kernel set's folder as its second.
constexpr const char* kReportFlag = "--report";

int run_report(int argc, char** argv);

}  // namespace hone
