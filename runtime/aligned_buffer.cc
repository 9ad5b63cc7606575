#include "runtime/aligned_buffer.h"

#include <sys/mman.h>

#include "codegen/abi.h"
#include "search_spaces/arithmetic.h"

namespace hone {

AlignedBuffer::AlignedBuffer(int64_t bytes, Pages pages) : size_(bytes) {
  constexpr int64_t kHugePageBytes = 2 << 20;
  const bool huge = pages != Pages::kSmall && bytes >= kHugePageBytes / (pages == Pages::kHuge ? 16 : 2);
  const int64_t alignment = huge ? kHugePageBytes : kBufferAlignment;
  const int64_t rounded = RoundUp(bytes + (bytes == 0 ? 1 : 0), alignment);
  data_.reset(static_cast<char*>(std::aligned_alloc(alignment, rounded)));
  if (!data_) Fail("cannot allocate {} MiB of memory", rounded >> 20);
  if (huge) madvise(data_.get(), rounded, MADV_HUGEPAGE);
}

}  // namespace hone
