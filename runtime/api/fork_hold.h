#pragma once

namespace hone {

// While one lives, a fork on another thread waits. Compiling and looking up take locks in LLVM, SQLite and
// the C++ runtime, and on files; a child that was forked meanwhile would inherit them with no thread to let
// go. Any number of threads may have one, and they nest.
class ForkHold {
 public:
  ForkHold();
  ForkHold(const ForkHold&) = delete;
  ForkHold& operator=(const ForkHold&) = delete;
  ~ForkHold();
};

}  // namespace hone
