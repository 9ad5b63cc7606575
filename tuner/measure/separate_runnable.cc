#include "tuner/measure/separate_runnable.h"

#include "search_spaces/text.h"
#include "tuner/measure/separate_process.h"
#include "tuner/measure/thread_spreading.h"

namespace hone {
namespace {

class SeparateRunnable : public Runnable {
 public:
  SeparateRunnable(SeparateCandidate candidate, std::atomic<pid_t>& running)
      : candidate_(std::move(candidate)), running_(running) {}

  std::string ObjectHash() const override { return candidate_.object_hash; }

  void Start() override {
    const auto serve = [this](const std::string& request, const SeparateProcess::Notify& starting) {
      std::string answer = Serve(static_cast<Command>(request[0]), request[1] != 0, starting);
      candidate_.free_memory();
      return answer;
    };
    process_ = std::make_unique<SeparateProcess>(serve, running_);
    Ask(Command::kLoad);
  }

  std::optional<std::string> Check(bool deeply, const std::function<void()>& starting) override {
    return AsFault(Ask(Command::kCheck, deeply, starting));
  }

  std::optional<std::string> CheckAgain(bool deeply, const std::function<void()>& starting) override {
    return AsFault(Ask(Command::kCheckAgain, deeply, starting));
  }

  double SampleNs() override { return ParseNumber(Ask(Command::kSample)).value_or(0); }

  void Finish() override {
    Ask(Command::kRelease);
    process_.reset();
  }

 private:
  enum class Command : char { kLoad, kCheck, kCheckAgain, kSample, kRelease };

  static std::optional<std::string> AsFault(const std::string& answer) {
    return answer.empty() ? std::nullopt : std::optional(answer);
  }

  std::string Ask(Command command, bool deeply = false, const std::function<void()>& starting = [] {}) {
    return process_->Call({static_cast<char>(command), static_cast<char>(deeply)}, starting);
  }

  std::string Serve(Command command, bool deeply, const std::function<void()>& starting) {
    switch (command) {
      case Command::kLoad:
        loaded_ = candidate_.load();
        return "";
      case Command::kCheck:
        return loaded_->Check(deeply, starting).value_or("");
      case Command::kCheckAgain:
        return loaded_->CheckAgain(deeply, starting).value_or("");
      case Command::kSample:
        SpreadThreads();
        return fmt::format("{}", loaded_->SampleNs());
      case Command::kRelease:
        loaded_.reset();
        return "";
    }
    HONE_UNREACHABLE();
  }

  SeparateCandidate candidate_;
  std::atomic<pid_t>& running_;
  std::unique_ptr<SeparateProcess> process_;
  std::unique_ptr<Runnable> loaded_;  // only in that process
};

}  // namespace

std::unique_ptr<Runnable> MakeSeparateRunnable(SeparateCandidate candidate, std::atomic<pid_t>& running) {
  return std::make_unique<SeparateRunnable>(std::move(candidate), running);
}

}  // namespace hone
