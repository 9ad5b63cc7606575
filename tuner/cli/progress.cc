#include "tuner/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "tuner/cli/output.h"

namespace hone {
namespace {

constexpr double kPlainIntervalSeconds = 5;
constexpr int kWaitsBeforeNotice = 20;

bool CanRedraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(const Suite& suite) : suite_(suite), terminal_(CanRedraw()) {}

void Progress::ClearLine() {
  if (std::exchange(line_shown_, false)) std::fputs("\r\033[K", stderr);
}

void Progress::Report(int workload, const TuneResult& result, bool done) {
  if (!done && !terminal_ && Now() - printed_at_ < kPlainIntervalSeconds) return;
  printed_at_ = Now();
  const std::string place = fmt::format("[{}/{}] ", workload + 1, suite_.size());
  std::string name = Printable(suite_[workload].workload.spec.text);
  const std::string figures =
      fmt::format(": {}{} trials{}, best {}, {:.1f} s", done ? fmt::format("{}, ", Name(result.status)) : "",
                  result.trials, result.failed > 0 ? fmt::format(" ({} failed)", result.failed) : "",
                  FormatTime(result.best_ns), Now() - started_at_);
  ClearLine();
  line_shown_ = terminal_ && !done;
  if (line_shown_) {
    const size_t width = TerminalWidth() - 1;
    name = name.substr(0, width - std::min(width, place.size() + figures.size()));
    std::fputs((place + name + figures).substr(0, width).c_str(), stderr);
  } else {
    fmt::print(stderr, "{}{}{}\n", place, name, figures);
  }
  if (done) started_at_ = Now();
}

void Progress::Waiting() {
  if (++waits_ != kWaitsBeforeNotice) return;
  ClearLine();
  fmt::print(stderr, "hone: taking turns with another tuner on this device\n");
}

}  // namespace hone
