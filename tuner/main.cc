#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "runtime/build_identity.h"
#include "tuner/cli/options/command_line.h"
#include "tuner/cli/output.h"
#include "tuner/measure/devices.h"
#include "tuner/measure/worker.h"

namespace hone {
namespace {

int Run(CommandLine& line, int argc, char** argv) {
  try {
    // Google Benchmark reads its own flags.
    std::vector<char*> own;
    for (char* word : std::span(argv, argc)) {
      const bool theirs = own.size() > 1 && std::string_view(own[1]) == "bench" &&
                          std::string_view(word).starts_with("--benchmark_");
      (theirs ? line.benchmark_flags : own).push_back(word);
    }
    line.app.parse(static_cast<int>(own.size()), own.data());
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return line.app.exit(error);
    Fail("{}\nRun 'hone {}--help' for usage.", error.what(),
         line.app.get_subcommands().empty() ? "" : line.app.get_subcommands()[0]->get_name() + " ");
  }
  if (line.chosen) {
    NoteCommonFiles(line.common);
    return line.chosen();
  }
  fmt::print(stderr, "{}", line.app.help());
  return kError;
}

// For the shells' scripts: what the last of the words after "hone" may become, files aside.
std::vector<std::string> Completions(const CLI::App* command, const std::vector<std::string>& words) {
  const auto subcommands = [&] {
    return command->get_subcommands([](const CLI::App* /*any*/) { return true; });
  };
  std::string previous;
  for (const std::string& word : std::span(words).first(words.size() - 1)) {
    for (const CLI::App* inner : subcommands()) command = inner->get_name() == word ? inner : command;
    previous = word;
  }
  std::vector<std::string> offers;
  const CLI::Option* option = previous.starts_with('-') ? command->get_option_no_throw(previous) : nullptr;
  if (option != nullptr && option->get_expected_min() > 0) {
    // An option with a fixed set of values describes it as {a,b}.
    const std::string type = previous == "--target" ? "{cpu,cuda,emulator}" : option->get_type_name();
    if (type.ends_with('}'))
      offers = Split(std::string_view(type).substr(0, type.size() - 1).substr(type.find('{') + 1), ',');
  } else if (words.back().starts_with('-')) {
    for (const CLI::Option* any : command->get_options()) {
      for (const std::string& name : any->get_lnames()) offers.push_back("--" + name);
    }
  } else {
    if (command->get_option_no_throw("workload") != nullptr) offers = BuiltinNames();
    for (const CLI::App* inner : subcommands()) offers.push_back(inner->get_name());
  }
  std::erase_if(offers, [&](const std::string& offer) { return !offer.starts_with(words.back()); });
  return offers;
}

// A file that took the number of a closed stream would get what is printed. Its stand-in refuses writes.
void OccupyClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

// A write that failed earlier has left its mark on the stream, and may have left nothing to flush.
void FinishOutput() {
  if (std::fflush(stdout) != 0)
    Fail("cannot write to standard output: {}", std::generic_category().message(errno));
  if (std::ferror(stdout) != 0 || !std::cout) Fail("cannot write to standard output");
}

int Main(int argc, char** argv) {
  OccupyClosedStreams();
  // A file that cannot grow is then an error with a message, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  if (argc >= 2 && std::string_view(argv[1]) == "worker") {
    ServeAsWorker([](const OpenRequest& request) { return OpenDevice(request); });
    return kDone;
  }
  CommandLine line;
  line.app.set_version_flag("--version", std::string(CompilerIdentity()));
  line.app.footer(fmt::format(
      "Built-in kernels:\n  {}\n\nExit codes: 0 done, 1 regression, 2 error, 3 inconclusive.\nRun 'hone "
      "COMMAND --help' for a command's options.",
      Join(BuiltinNames(), " ")));
  const std::array groups = {AddTuningCommands(line), AddUpkeepCommands(line)};
  if (argc >= 3 && std::string_view(argv[1]) == "complete") {
    fmt::print("{}\n", Join(Completions(&line.app, {argv + 2, argv + argc}), "\n"));
    return kDone;
  }
  return Run(line, argc, argv);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    const int code = hone::Main(argc, argv);
    hone::FinishOutput();
    return code;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hone: %s\n", hone::Printable(error.what()).c_str());
    return hone::kError;
  }
}
