#include "runtime/aligned_buffer.h"

#include <sys/mman.h>

#include "codegen/abi.h"
#include "search_spaces/arithmetic.h"

namespace hone {

AlignedBuffer::AlignedBuffer(int64_t bytes) : size_(bytes) {
  // Huge pages are physically contiguous, so a large buffer spreads evenly over the L2 cache.
  constexpr int64_t kHugePageBytes = 2 << 20;
  const int64_t alignment = bytes >= kHugePageBytes / 8 ? kHugePageBytes : kBufferAlignment;
  const int64_t rounded = RoundUp(bytes + (bytes == 0 ? 1 : 0), alignment);
  data_.reset(static_cast<char*>(std::aligned_alloc(alignment, rounded)));
  if (!data_) Fail("cannot allocate {} MiB of memory", rounded >> 20);
  if (alignment == kHugePageBytes) madvise(data_.get(), rounded, MADV_HUGEPAGE);
}

}  // namespace hone
