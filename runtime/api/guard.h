// Turns exceptions into the status and the per-thread message of a C function.
#pragma once

#include <string>

#include "runtime/core/thread_owned.h"
#include "search_spaces/error.h"

namespace hone {

inline std::string& LastError() { return ThreadOwned<std::string, Error>(); }

template <typename Body>
int Guard(const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    LastError() = error.what();
    return 1;
  }
}

inline void RequirePointer(const void* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]]
    Fail("{} is null", name);
}

}  // namespace hone
