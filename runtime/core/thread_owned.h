#pragma once

#include <utility>

namespace hone {

// The calling thread's own `Value`, one for each `Purpose`, which is freed when the thread ends. Unlike a
// plain thread_local it can still be used after that, as by the destructor of a static object, which runs
// once the main thread's locals are gone. The value that is made then is never freed.
template <typename Value, typename Purpose>
Value& ThreadOwned() {
  thread_local Value* value = nullptr;
  thread_local bool has_owner = false;
  struct Owner {
    ~Owner() { delete std::exchange(value, nullptr); }
  };
  if (value != nullptr) [[likely]]
    return *value;
  value = new Value;
  if (!std::exchange(has_owner, true)) thread_local const Owner owner;
  return *value;
}

}  // namespace hone
