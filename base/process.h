// Child processes. They are spawned, never forked, since neither gRPC nor CUDA survives a fork, and
// no argument passes through a shell.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace hone {

struct Command {
  std::vector<std::string> arguments;  // The first is the program's path.
  std::map<std::string, std::optional<std::string>> environment;  // Changes; empty unsets.
  std::map<int, int> descriptors;  // The child's number to ours. Others of 0 to 2 are /dev/null.
  Path folder;                     // It runs here, or else in our own folder.
};

struct Exit {
  int status = 0;
  int signal = 0;  // It is not zero when a signal ended the process.

  bool ok() const { return status == 0 && signal == 0; }
  // "exited with status 3" or "was killed by signal 11 (Segmentation fault)".
  std::string describe() const;
};

// Asked now and then during a long wait; false gives the wait up.
using KeepWaiting = std::function<bool()>;

// A child in a session of its own, so that a terminal's Ctrl-C reaches only the program that the
// user started. Destruction kills it together with whatever it started.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void send(int signal) const;
  // The result is empty if the child still runs after `seconds`.
  std::optional<Exit> wait(double seconds);
  // Lets the child outlive this object.
  void release() { id_ = -1; }

 private:
  pid_t id_ = -1;
  std::optional<Exit> exit_;
};

struct Finished {
  Exit exit;
  std::string output;  // The start of standard output and standard error, mixed.
};

// Runs `command` to its end. Empty, with the child killed, if `keep_waiting` gave up first.
// Without `keep_waiting`, a request to stop kills it too, and throws.
std::optional<Finished> run_command(Command command, const KeepWaiting& keep_waiting = {});

// Searches PATH, unless `name` holds a slash.
std::optional<Path> find_program(const std::string& name);

// If a launcher had to start this program, through a loader or an emulator, it is that launcher.
Path this_program();
// Says where Hone's program of this name belongs: beside this one, or for libhone in the bin folder
// of its installation. It may be missing.
Path own_program(const std::string& name);
// Gives what starts this program again. Without a launcher, that works even after an upgrade has
// replaced its file.
Path this_program_again();

// Has the kernel send `signal` to this process when the thread that spawned it ends.
void end_with_parent(int signal);

}  // namespace hone
