#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/emulator/instructions.h"

namespace hone::emulator {

// The shared memory of a cluster's blocks, and who has touched it. Threads are numbered through the cluster.
// A method that returns text returns null, or the start of a sentence that ends with the access.
class SharedBanks {
 public:
  // A block's memory starts on a multiple of this, so an address's low bits are its offset, as on a card.
  static constexpr int64_t kWindowBytes = 256 << 10;

  SharedBanks(int64_t bytes, int blocks, int threads);

  void Reset();
  void PassBarrier() { ++interval_; }
  char* Base(int rank) const { return memory_.get() + rank * kWindowBytes; }

  // An access conflicts with another thread's since the last barrier, if one of the two writes.
  const char* Access(const char* address, int bytes, int alignment, AccessKind kind, int thread);

  // Nothing may touch the bytes of an asynchronous write, nor write those of a read, until it is known to
  // be over. Such a read sees a thread's stores only once the thread has published them.
  const char* Begin(std::span<const char> bytes, AccessKind kind);
  void End(std::span<const char> bytes, AccessKind kind, int thread = kNobody);
  void Publish(int thread) { ++publications_[thread]; }

 private:
  static constexpr int16_t kNobody = -1;
  static constexpr int16_t kSeveral = -2;

  struct History {
    uint32_t interval = 0;  // between barriers, in which `writer` and `reader` count
    int16_t writer = kNobody;
    int16_t reader = kNobody;
    int16_t author = kNobody;
    uint16_t authors_publications = 0;
    uint16_t reads_in_flight = 0;
    bool write_in_flight = false;
  };

  // Empty if they are out of bounds.
  std::span<History> HistoryOf(std::span<const char> bytes);

  int64_t bytes_;
  int blocks_;
  std::unique_ptr<char, void (*)(void*)> memory_;
  std::vector<History> history_;
  std::vector<uint16_t> publications_;
  uint32_t interval_ = 0;
};

}  // namespace hone::emulator
