#include "runtime/emulator/shared_banks.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "search_spaces/arithmetic.h"

namespace hone::emulator {
namespace {

constexpr int kGarbage = 0xFF;
constexpr const char* kOutOfBounds = "an out-of-bounds";
constexpr const char* kWriteInFlight = "a copy is not awaited before a";
constexpr const char* kReadInFlight = "a product or bulk store is not awaited before a";

}  // namespace

SharedBanks::SharedBanks(int64_t bytes, int blocks, int threads)
    : bytes_(bytes),
      blocks_(blocks),
      memory_(static_cast<char*>(std::aligned_alloc(kWindowBytes, blocks * kWindowBytes)), std::free),
      history_(bytes * blocks),
      publications_(static_cast<size_t>(threads) * blocks) {
  HONE_CHECK(memory_ && bytes <= kWindowBytes);
}

void SharedBanks::Reset() {
  for (int rank = 0; rank < blocks_; ++rank) std::memset(Base(rank), kGarbage, bytes_);
  std::ranges::fill(history_, History());
}

std::span<SharedBanks::History> SharedBanks::HistoryOf(std::span<const char> bytes) {
  const uintptr_t place =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(memory_.get());
  const auto rank = static_cast<int64_t>(place / kWindowBytes);
  const auto offset = static_cast<int64_t>(place % kWindowBytes);
  if (rank >= blocks_ || offset + std::ssize(bytes) > bytes_) return {};
  return std::span(history_).subspan(rank * bytes_ + offset, bytes.size());
}

const char* SharedBanks::Access(const char* address, int bytes, int alignment, AccessKind kind, int thread) {
  const std::span<History> touched = HistoryOf({address, static_cast<size_t>(bytes)});
  if (touched.empty()) return kOutOfBounds;
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0) return "a misaligned";
  // Atomics conflict with plain accesses, and not with each other.
  const auto who = static_cast<int16_t>(kind == AccessKind::kAtomic ? Count(publications_) : thread);
  const auto other = [&](int16_t toucher) { return toucher != kNobody && toucher != who; };
  for (History& byte : touched) {
    if (byte.write_in_flight) return kWriteInFlight;
    if (byte.reads_in_flight > 0 && kind != AccessKind::kRead) return kReadInFlight;
    if (std::exchange(byte.interval, interval_) != interval_) byte.writer = byte.reader = kNobody;
    if (other(byte.writer) || (kind != AccessKind::kRead && other(byte.reader)))
      return "a race: no barrier parts another thread's access from this";
    if (kind == AccessKind::kRead) {
      byte.reader = other(byte.reader) ? kSeveral : who;
    } else {
      byte.writer = who;
      byte.author = static_cast<int16_t>(thread);
      byte.authors_publications = publications_[thread];
    }
  }
  return nullptr;
}

const char* SharedBanks::Begin(std::span<const char> bytes, AccessKind kind) {
  const std::span<History> touched = HistoryOf(bytes);
  if (touched.empty()) return kOutOfBounds;
  for (History& byte : touched) {
    if (byte.write_in_flight) return kWriteInFlight;
    if (kind == AccessKind::kWrite) {
      if (byte.reads_in_flight > 0) return kReadInFlight;
      byte.write_in_flight = true;
    } else {
      if (byte.author != kNobody && byte.authors_publications == publications_[byte.author])
        return "no proxy fence parts a store from an asynchronous";
      ++byte.reads_in_flight;
    }
  }
  return nullptr;
}

void SharedBanks::End(std::span<const char> bytes, AccessKind kind, int thread) {
  for (History& byte : HistoryOf(bytes))
    kind == AccessKind::kWrite ? void(byte = {interval_, static_cast<int16_t>(thread)})
                               : void(--byte.reads_in_flight);
}

}  // namespace hone::emulator
