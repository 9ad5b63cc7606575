// The production API for C++17: owners of the C handles, with exceptions for errors.
#pragma once

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "hone/hone.h"

namespace hone {
inline namespace api {

class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  static void Check(int status) {
    if (status != 0) throw Failure(hone_last_error());
  }
};

// Any number of threads may run it at once. It may outlive its Library.
class CompiledKernel {
 public:
  explicit CompiledKernel(hone_kernel* kernel) : kernel_(kernel, hone_release) {}

  // The inputs that are not const, then the outputs.
  template <typename... Elements>
  void operator()(Elements*... tensors) const {
    const std::array<void*, sizeof...(tensors)> args = {
        const_cast<void*>(static_cast<const void*>(tensors))...};
    Run(args.data());
  }

  void Run(void* const* args, void* stream = nullptr) const { Failure::Check(hone_run(get(), args, stream)); }
  void RunWith(void* const* args, void* workspace, void* stream = nullptr) const {
    Failure::Check(hone_run_with(get(), args, workspace, stream));
  }

  size_t WorkspaceBytes() const { return hone_workspace_bytes(get()); }
  std::string_view Describe() const { return hone_describe(get()); }
  const hone_kernel* get() const { return kernel_.get(); }

 private:
  std::unique_ptr<hone_kernel, void (*)(hone_kernel*)> kernel_;
};

class Library {
 public:
  // Default schedules only.
  Library() { Open(nullptr); }
  explicit Library(const std::string& db_path) { Open(db_path.c_str()); }

  void AddBase(const std::string& db_path) { Failure::Check(hone_add_base(library_.get(), db_path.c_str())); }
  void LogMisses(const std::string& suite_path) {
    Failure::Check(hone_log_misses(library_.get(), suite_path.c_str()));
  }

  void KeepSource(const std::string& workload) {
    Failure::Check(hone_keep_source(library_.get(), workload.c_str()));
  }

  // `constants` has one pointer for each const input.
  CompiledKernel Compile(const std::string& workload, const std::string& target = "cpu",
                         const std::vector<const void*>& constants = {}) const {
    // A list that is too short ends in a null, which hone_compile reports.
    std::vector<const void*> terminated = constants;
    terminated.push_back(nullptr);
    hone_kernel* kernel = nullptr;
    Failure::Check(
        hone_compile(library_.get(), workload.c_str(), target.c_str(), terminated.data(), &kernel));
    return CompiledKernel(kernel);
  }

 private:
  void Open(const char* db_path) {
    hone_library* library = nullptr;
    Failure::Check(hone_open(db_path, &library));
    library_.reset(library);
  }

  std::unique_ptr<hone_library, void (*)(hone_library*)> library_{nullptr, hone_close};
};

}  // namespace api
}  // namespace hone
