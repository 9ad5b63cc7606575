#include "tuner/measure/reference_cache.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "search_spaces/text.h"

namespace hone {
namespace {

// About half the rate at which a file in memory grows.
constexpr double kCopiedBytesPerSecond = 1e9;

// The file is a run of records:   | Header | size of part 0 | part 0 | size of part 1 | part 1 | ...
// A header is written last, so a worker that is killed leaves no half of a record.
struct Header {
  std::array<char, 32> key{};
  int64_t bytes = 0;  // of what follows it; 0 after the last record
};

std::array<char, 32> KeyOf(std::string_view identity) {
  std::array<char, 32> key{};
  Hash(identity).copy(key.data(), key.size());
  return key;
}

// Repeats `transfer`, which is pread or pwrite, until all the bytes have moved, and advances `offset`.
template <typename Transfer, typename Byte>
bool Move(const Transfer& transfer, int file, Byte* bytes, int64_t size, int64_t& offset) {
  for (int64_t done = 0; done < size;) {
    const ssize_t moved = transfer(file, bytes + done, size - done, offset);
    if (moved <= 0) return false;
    done += moved;
    offset += moved;
  }
  return true;
}

template <typename Value>
bool Read(int file, Value& value, int64_t& offset) {
  return Move(pread, file, reinterpret_cast<char*>(&value), sizeof value, offset);
}

template <typename Value>
bool Write(int file, const Value& value, int64_t& offset) {
  return Move(pwrite, file, reinterpret_cast<const char*>(&value), sizeof value, offset);
}

// The offset of the record with that key, or else of the end of the records.
int64_t Seek(int file, const std::array<char, 32>& key) {
  for (int64_t start = 0;;) {
    Header header;
    int64_t offset = start;
    if (!Read(file, header, offset) || header.bytes == 0 || header.key == key) return start;
    start = offset + header.bytes;
  }
}

}  // namespace

std::optional<std::vector<std::string>> ReferenceCache::Find(std::string_view identity) const {
  int64_t offset = Seek(file_, KeyOf(identity));
  Header header;
  if (!Read(file_, header, offset) || header.bytes == 0) return std::nullopt;
  std::vector<std::string> parts;
  for (const int64_t end = offset + header.bytes; offset < end;) {
    int64_t size = 0;
    if (!Read(file_, size, offset)) return std::nullopt;
    if (!Move(pread, file_, parts.emplace_back(size, '\0').data(), size, offset)) return std::nullopt;
  }
  return parts;
}

void ReferenceCache::Keep(std::string_view identity, const std::vector<std::string_view>& parts,
                          double seconds) const {
  Header header{KeyOf(identity)};
  for (const std::string_view part : parts) header.bytes += std::ssize(part) + int64_t{sizeof(int64_t)};
  if (seconds < std::max(least_seconds_, static_cast<double>(header.bytes) / kCopiedBytesPerSecond)) return;
  int64_t start = Seek(file_, header.key);
  int64_t offset = start + int64_t{sizeof header};
  if (offset + header.bytes > capacity_bytes_ || ftruncate(file_, start) != 0) return;
  for (const std::string_view part : parts) {
    const int64_t size = std::ssize(part);
    if (!Write(file_, size, offset) || !Move(pwrite, file_, std::to_address(part.begin()), size, offset))
      return;
  }
  Write(file_, header, start);
}

}  // namespace hone
