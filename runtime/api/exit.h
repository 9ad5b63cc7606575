// The process may exit while other threads are in the library, which therefore never destroys its static
// objects or its LLVM's.
#pragma once

namespace hone {

// clang and MLIR are the system's shared libraries, and do destroy theirs. So exit waits for the threads that
// have one of these, and a thread that asks for one after exit has begun waits for the process to end.
// Neither wait is endless, since a compile may be, and an exit handler may be joining the thread.
class ExitHold {
 public:
  ExitHold();
  ExitHold(const ExitHold&) = delete;
  ExitHold& operator=(const ExitHold&) = delete;
  ~ExitHold();

  // An exit on a thread other than the main one waits only before it destroys the objects that were made
  // before the last call of this. The end of a hold calls it too.
  static void CoverNewStatics();
};

}  // namespace hone
