// The layouts are those of sqlite.org/fileformat2.html. Their numbers have 4 bytes, and are big-endian.
//
// A writer logs a page before it changes it in the file. So the file is read first, and the logs, which are
// read after it, then cover every page that it was caught in the middle of.
#include "results/snapshot.h"

#include <llvm/Support/Endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>
#include <fstream>
#include <span>

#include "search_spaces/arithmetic.h"

namespace hone::sql {
namespace {

namespace fs = std::filesystem;
using Buffer = std::vector<uint8_t>;
using View = std::span<const uint8_t>;

constexpr int64_t kFileHeaderBytes = 100;
constexpr int64_t kJournalHeaderBytes = 28;
constexpr int64_t kWalHeaderBytes = 32;
constexpr int64_t kLargestPageBytes = 65536;

int64_t NumberAt(View bytes, int64_t offset) { return llvm::support::endian::read32be(&bytes[offset]); }

bool IsBlockSize(int64_t bytes) {
  return bytes >= kWalHeaderBytes && bytes <= kLargestPageBytes && std::has_single_bit<uint64_t>(bytes);
}

std::optional<Buffer> ReadStart(sqlite3_file& file, int64_t size) {
  Buffer bytes(size);
  for (int64_t at = 0; at < size; at += kLargestPageBytes) {
    const auto count = static_cast<int>(std::min(kLargestPageBytes, size - at));
    if (file.pMethods->xRead(&file, &bytes[at], count, at) != SQLITE_OK) return std::nullopt;
  }
  return bytes;
}

// At most `most` bytes. A log that does not exist is empty.
std::optional<Buffer> ReadLog(const std::string& path, int64_t most) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error == std::errc::no_such_file_or_directory) return Buffer();
  if (error || size > kMaxSnapshotBytes) return std::nullopt;
  Buffer bytes(std::min<uintmax_t>(size, most));
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
    return std::nullopt;
  return bytes;
}

// It changes when a journal's transaction begins or ends, and when a write-ahead log starts over.
struct Stamp {
  std::optional<Buffer> file_header;  // has a count of commits
  std::optional<Buffer> journal_header;
  std::optional<Buffer> wal_header;
  fs::file_time_type written_at;

  bool operator==(const Stamp&) const = default;
};

Stamp ReadStamp(sqlite3_file& file, const std::string& path) {
  Stamp stamp{ReadStart(file, kFileHeaderBytes), ReadLog(path + "-journal", kJournalHeaderBytes),
              ReadLog(path + "-wal", kWalHeaderBytes)};
  const auto is_blank = [](const std::optional<Buffer>& header) {
    return !header || std::ranges::count(*header, 0) == std::ssize(*header);
  };
  // With no log, only this shows a transaction that wrote pages and was rolled back.
  std::error_code ignored;
  if (is_blank(stamp.journal_header) && is_blank(stamp.wal_header))
    stamp.written_at = fs::last_write_time(path, ignored);
  return stamp;
}

bool Resize(Buffer& image, int64_t pages, int64_t page_bytes) {
  if (pages * page_bytes > kMaxSnapshotBytes) return false;
  image.resize(pages * page_bytes);
  return true;
}

// Pages count from 1. One past the end is no part of this state.
void PutPage(Buffer& image, int64_t number, View page) {
  const int64_t start = (number - 1) * std::ssize(page);
  if (start >= 0 && start + std::ssize(page) <= std::ssize(image))
    std::ranges::copy(page, image.begin() + start);
}

uint32_t JournalChecksum(View page, uint32_t nonce) {
  constexpr int64_t kStride = 200;
  for (int64_t at = std::ssize(page) - kStride; at > 0; at -= kStride) nonce += page[at];
  return nonce;
}

// A journal is a row of segments, each of which starts at a sector:
//
//   header  | magic (8 bytes) | records | nonce | pages before | sector size | page size | padding |
//   record  | page number | the page as it was | checksum |
//
// A segment gets its magic only just before its pages are changed in the file.
bool UndoJournal(Buffer& image, View journal) {
  constexpr auto kMagic = std::to_array<uint8_t>({0xD9, 0xD5, 0x05, 0xF9, 0x20, 0xA1, 0x63, 0xD7});
  const auto starts_segment = [&](int64_t at) {
    return at + kJournalHeaderBytes <= std::ssize(journal) &&
           std::ranges::equal(journal.subspan(at, kMagic.size()), kMagic);
  };
  if (!starts_segment(0)) return true;
  const int64_t sector_bytes = NumberAt(journal, 20);
  const int64_t page_bytes = NumberAt(journal, 24);
  if (!IsBlockSize(sector_bytes) || !IsBlockSize(page_bytes)) return false;
  if (!Resize(image, NumberAt(journal, 16), page_bytes)) return false;

  const int64_t record_bytes = 4 + page_bytes + 4;
  for (int64_t at = 0; starts_segment(at); at = RoundUp(at, sector_bytes)) {
    const int64_t records = NumberAt(journal, at + 8);
    const auto nonce = static_cast<uint32_t>(NumberAt(journal, at + 12));
    at += sector_bytes;
    for (int64_t record = 0; record < records; ++record, at += record_bytes) {
      if (at + record_bytes > std::ssize(journal)) return true;
      const View page = journal.subspan(at + 4, page_bytes);
      if (JournalChecksum(page, nonce) != NumberAt(journal, at + 4 + page_bytes)) return true;
      PutPage(image, NumberAt(journal, at), page);
    }
  }
  return true;
}

// It runs on from the log's header through every frame.
class WalChecksum {
 public:
  explicit WalChecksum(bool big_endian)
      : order_(big_endian ? llvm::endianness::big : llvm::endianness::little) {}

  void Add(View bytes) {
    for (size_t at = 0; at < bytes.size(); at += 8) {
      first_ += llvm::support::endian::read32(&bytes[at], order_) + second_;
      second_ += llvm::support::endian::read32(&bytes[at + 4], order_) + first_;
    }
  }
  bool Matches(View stored) const { return first_ == NumberAt(stored, 0) && second_ == NumberAt(stored, 4); }

 private:
  llvm::endianness order_;
  uint32_t first_ = 0;
  uint32_t second_ = 0;
};

//   header  | magic | version | page size | checkpoints | salt (8 bytes) | checksum (8 bytes) |
//   frame   | page number | pages after, if it commits | salt (8 bytes) | checksum (8 bytes) | the page |
bool ApplyWal(Buffer& image, View wal) {
  constexpr int64_t kFrameHeaderBytes = 24;
  if (std::ssize(wal) < kWalHeaderBytes) return true;
  WalChecksum checksum(/*big_endian=*/NumberAt(wal, 0) % 2 == 1);
  checksum.Add(wal.first(24));
  const int64_t page_bytes = NumberAt(wal, 8);
  if (!checksum.Matches(wal.subspan(24)) || !IsBlockSize(page_bytes)) return true;

  const int64_t frame_bytes = kFrameHeaderBytes + page_bytes;
  std::vector<View> uncommitted;
  for (int64_t at = kWalHeaderBytes; at + frame_bytes <= std::ssize(wal); at += frame_bytes) {
    const View frame = wal.subspan(at, frame_bytes);
    checksum.Add(frame.first(8));
    checksum.Add(frame.last(page_bytes));
    if (!std::ranges::equal(frame.subspan(8, 8), wal.subspan(16, 8)) || !checksum.Matches(frame.subspan(16)))
      break;
    uncommitted.push_back(frame);
    const int64_t pages_after = NumberAt(frame, 4);
    if (pages_after == 0) continue;
    if (!Resize(image, pages_after, page_bytes)) return false;
    for (const View committed : uncommitted)
      PutPage(image, NumberAt(committed, 0), committed.last(page_bytes));
    uncommitted.clear();
  }
  return true;
}

}  // namespace

std::optional<Buffer> ReadSnapshot(sqlite3_file& file, const std::string& path) {
  const Stamp before = ReadStamp(file, path);
  sqlite3_int64 size = 0;
  if (file.pMethods->xFileSize(&file, &size) != SQLITE_OK || size > kMaxSnapshotBytes) return std::nullopt;
  std::optional<Buffer> image = ReadStart(file, size);
  const std::optional<Buffer> journal = ReadLog(path + "-journal", kMaxSnapshotBytes);
  const std::optional<Buffer> wal = ReadLog(path + "-wal", kMaxSnapshotBytes);
  if (!image || !journal || !wal || ReadStamp(file, path) != before) return std::nullopt;
  if (!UndoJournal(*image, *journal) || !ApplyWal(*image, *wal)) return std::nullopt;
  if (std::ssize(*image) < kFileHeaderBytes) return std::nullopt;

  // The header's versions for writing and for reading: 1 is rollback mode, and 2 needs a write-ahead log.
  for (const int offset : {18, 19}) {
    if ((*image)[offset] == 2) (*image)[offset] = 1;
  }
  return image;
}

}  // namespace hone::sql
