#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "results/files.h"
#include "tuner/measure/guarded_buffer.h"
#include "tuner/measure/status_board.h"

namespace hone {

// An exec'd child that speaks protocol.h. Destroying it kills it.
class WorkerProcess {
 public:
  // `command` is a program's path, then its arguments. `references` is the file of its ReferenceCache. Throws
  // Error.
  WorkerProcess(const std::vector<std::string>& command, int references);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { Stop(); }

  int socket() const { return socket_.get(); }
  StatusBoard& board() const { return *board_; }
  // Its own, or those of the separate process that is running, which shares its pages, if they are more.
  int64_t ResidentBytes() const;

  struct Death {
    int signal = 0;           // 0 if it exited
    std::string description;  // with the last of what it printed
  };
  // Kills it, if it is not dead already, and says how it ended.
  Death Stop();

 private:
  FileDescriptor socket_;
  FileDescriptor output_;
  std::unique_ptr<StatusBoard, Unmap> board_;
  pid_t pid_ = 0;
};

}  // namespace hone
