#pragma once

#include "search_spaces/suite.h"
#include "tuner/search/workload_tuner.h"

namespace hone {

// Reports on standard error: one live line on a terminal, and a plain line now and then elsewhere.
class Progress {
 public:
  explicit Progress(const Suite& suite);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { ClearLine(); }

  void Report(int workload, const TuneResult& result, bool done);
  // Says so once, if the wait for another tuner grows long.
  void Waiting();

 private:
  void ClearLine();

  const Suite& suite_;
  bool terminal_;
  bool line_shown_ = false;
  int waits_ = 0;
  double started_at_ = Now();
  double printed_at_ = Now();
};

}  // namespace hone
