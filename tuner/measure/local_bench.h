#pragma once

#include <map>
#include <set>

#include "tuner/measure/device.h"
#include "tuner/measure/status_board.h"

namespace hone {

// Runs batches in this process: compiles all of a batch in parallel, then checks and times it while
// nothing else uses the device. It reads its deadline from the board, and does not enforce a hard one.
class LocalBench : public Bench {
 public:
  LocalBench(DeviceFactory factory, StatusBoard& board) : factory_(std::move(factory)), board_(board) {}

  bool Open(const OpenRequest& request, Deadline deadline) override;
  BatchResult Run(const Batch& batch, Deadline deadline) override;

 private:
  DeviceFactory factory_;
  StatusBoard& board_;
  std::unique_ptr<Device> device_;
  std::set<std::string> known_objects_;
  std::map<std::string, std::unique_ptr<Runnable>> built_ahead_;  // by schedule
};

}  // namespace hone
