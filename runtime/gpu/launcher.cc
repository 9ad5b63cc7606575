#include "runtime/gpu/launcher.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace hone {
namespace {

constexpr LaunchShape kLargest = {{INT32_MAX, 65535, 65535}, {1024, 1024, 64}, 1 << 20};

thread_local GpuLauncher* current = nullptr;

}  // namespace

void RequireLaunchable(const LaunchShape& shape) {
  bool fits = shape.shared_bytes >= 0 && shape.shared_bytes <= kLargest.shared_bytes;
  for (size_t axis = 0; axis < shape.blocks.size(); ++axis) {
    fits &= shape.blocks[axis] > 0 && shape.blocks[axis] <= kLargest.blocks[axis] &&
            shape.threads[axis] > 0 && shape.threads[axis] <= kLargest.threads[axis];
  }
  if (fits && shape.threads[0] * shape.threads[1] * shape.threads[2] <= kLargest.threads[0]) return;
  Fail("a GPU cannot launch {} blocks of {} threads with {} bytes of dynamic shared memory",
       fmt::join(shape.blocks, "x"), fmt::join(shape.threads, "x"), shape.shared_bytes);
}

GpuLauncher::GpuLauncher(Gpu& gpu, const GpuProgram& program, Stream stream,
                         std::vector<std::span<const char>> buffers)
    : gpu_(gpu),
      program_(program),
      stream_(stream),
      buffers_(std::move(buffers)),
      outer_(std::exchange(current, this)) {}

GpuLauncher::~GpuLauncher() { current = outer_; }

GpuLauncher* GpuLauncher::Current() noexcept { return current; }

void GpuLauncher::ThrowAnyFailure() const {
  if (failure_) std::rethrow_exception(failure_);
}

template <typename Action>
void GpuLauncher::Attempt(const Action& action) noexcept {
  try {
    if (!failure_) action();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void GpuLauncher::Share(char* address, int64_t bytes) noexcept {
  current->Attempt([&] {
    const auto holds = [&](std::span<const char> buffer) {
      return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(buffer.data()) <
             buffer.size();
    };
    if (bytes <= 0 || std::ranges::any_of(current->buffers_, holds)) return;
    // Views of one buffer share its address.
    for (Shared& shared : current->shared_) {
      if (shared.host.data() == address)
        return void(shared.host = {address, std::max<size_t>(bytes, shared.host.size())});
    }
    current->shared_.push_back({{address, static_cast<size_t>(bytes)}, {}});
  });
}

void* GpuLauncher::Locate(void* pointer) noexcept {
  current->Attempt([&] {
    for (auto& [host, device] : current->shared_) {
      if (host.data() != pointer) continue;
      if (!device) {
        device = current->gpu_.Allocate(std::ssize(host));
        current->gpu_.Copy(device.get(), host.data(), std::ssize(host), current->stream_);
      }
      return void(pointer = device.get());
    }
  });
  return pointer;
}

void GpuLauncher::Launch(GpuLauncher* self, int32_t kernel, const LaunchShape* shape,
                         void** parameters) noexcept {
  self->Attempt([&] {
    RequireLaunchable(*shape);
    const std::vector<Shared> shared = std::exchange(self->shared_, {});
    for (const auto& [host, device] : shared) self->buffers_.emplace_back(device.get(), host.size());
    self->program_.Launch({kernel, *shape, parameters, self->stream_, self->buffers_});
    self->buffers_.resize(self->buffers_.size() - shared.size());
    for (const auto& [host, device] : shared) {
      std::vector<char> after(host.size());
      self->gpu_.Copy(after.data(), device.get(), std::ssize(host), self->stream_);
      self->gpu_.Wait(self->stream_);
      // A constant lies in memory that cannot be written.
      if (!std::ranges::equal(after, host)) std::ranges::copy(after, host.begin());
    }
  });
}

}  // namespace hone
