// Once the interpreter is shutting down, it ends a daemon thread that asks for the GIL by unwinding its
// stack. That would run destructors that need the GIL, and abort the process at the first noexcept frame.
#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace hone::python {

// For code that may take the GIL again, as any call of Python code may. A thread that the interpreter ends
// there sleeps until the process is gone.
template <typename Body>
decltype(auto) SleepIfEnded(const Body& body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// Makes a call of the C API while other Python threads run, and returns its status.
template <typename Call>
int WithoutGil(const Call& call) {
  PyThreadState* state = PyEval_SaveThread();
  const int status = call();
  SleepIfEnded([&] { PyEval_RestoreThread(state); });
  return status;
}

}  // namespace hone::python
