// The command line: its options and their help.
#include <CLI/CLI.hpp>
#include <csignal>

#include "runtime/build_identity.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/measure/devices.h"
#include "tuner/measure/worker.h"
#include "tuner/search/strategy.h"

namespace hone {
namespace {

constexpr const char* kWorkloadHelp =
    "A built-in or FILE.hone[:KERNEL], then its sizes: matmul M=512 N=512 K=512 T=bf16";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string(CompilerIdentity()));
    app_.footer(
        fmt::format("Built-in kernels:\n  {}\n\nExit codes: 0 done, 2 error, 3 inconclusive.\nRun 'hone "
                    "COMMAND --help' for a command's options.",
                    Join(BuiltinNames(), " ")));
    AddTune();
    AddLookup();
    AddRun();
    AddShow();
    AddSpace();
    AddReplay();
    AddDatabase();
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      Fail("{}\nRun 'hone {}--help' for usage.", error.what(),
           app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ");
    }
    if (chosen_) return chosen_();
    fmt::print(stderr, "{}", app_.help());
    return kError;
  }

 private:
  CLI::App& Command(CLI::App& parent, const std::string& name, const std::string& about,
                    const std::string& examples, const std::function<ExitCode()>& run) {
    CLI::App& command = *parent.add_subcommand(name, about);
    parent.require_subcommand(0, 1);
    command.footer("Examples:\n" + examples);
    command.callback([this, run] { chosen_ = run; });
    command.add_flag("--json", common_.json, "Print the result as JSON");
    return command;
  }

  void AddWorkload(CLI::App& command, const std::string& help = kWorkloadHelp) {
    command.add_option("workload", common_.workload, help)->required()->type_name("");
    command
        .add_option(
            "--target", common_.target,
            "cpu[,threads=N][,isa=NAME], cuda[,device=N] or emulator[,arch=sm_90]; any with [,cache=cold]")
        ->type_name("TARGET");
  }

  void AddDatabaseOption(CLI::App& command) {
    command.add_option("--db", common_.database, "The database (default: $HONE_DB, else hone.db)")
        ->type_name("FILE");
  }

  template <typename Number>
  static void AddCount(CLI::App& command, const std::string& name, Number& count, int64_t least, int64_t most,
                       const std::string& help) {
    const auto read = [=, &count](const std::string& text) {
      const int64_t value = ParseInteger(text).value_or(-1);
      if (value < least || value > most)
        Fail("{} {}: expected a whole number from {} to {}", name, text, least, most);
      count = static_cast<Number>(value);
    };
    command.add_option_function<std::string>(name, read, help)->type_name("N");
  }

  static void AddStrategy(CLI::App& command, SearchOptions& search) {
    command.add_option("--strategy", search.strategy, "How candidates are chosen (default: guided)")
        ->check(CLI::IsMember(StrategyNames()))
        ->type_name("");
  }

  void AddTune() {
    CLI::App& command = Command(app_, "tune", "Search for the fastest schedule and store it",
                                "  hone tune matmul M=512 N=512 K=512 --budget 10s\n"
                                "  hone tune my.hone H=64,128 --target cpu,threads=1\n"
                                "  hone tune model.suite --budget 1h --job nightly-42",
                                [this] { return Tune(common_, tune_); });
    AddWorkload(command, std::string(kWorkloadHelp) + "; or FILE.suite");
    AddDatabaseOption(command);
    SearchOptions& search = tune_.search;
    command
        .add_option("--budget", tune_.budget,
                    "Time for the whole command (default: 10s a workload, or no limit with --trials)")
        ->type_name("TIME");
    AddCount(command, "--trials", search.max_trials, 1, INT64_MAX - 1,
             "At most this many new candidates for each workload");
    AddCount(command, "--seed", search.seed, 0, INT64_MAX,
             "Seed of the search and of the check's inputs (default: 0)");
    AddStrategy(command, search);
    command
        .add_option("--job", tune_.job,
                    "Attempts with this name share one budget; a finished job does nothing")
        ->type_name("ID");
    command.add_option("--schedule", search.only_schedules, "Try just this schedule; may be repeated")
        ->type_name("JSON")
        ->allow_extra_args(false);
    command
        .add_option("--timeout", tune_.timeout,
                    "Limit on one compile or one run (default: from the workload)")
        ->type_name("TIME");
    AddCount(command, "--memory-limit", tune_.memory_limit_mib, 1, int64_t{1} << 30,
             "Limit on the worker's memory, in MiB (default: from the workload)");
    AddCount(command, "--compile-threads", search.compile_threads, 1, kMaxThreads,
             "Threads that compile (default: every usable CPU)");
  }

  void AddLookup() {
    CLI::App& command = Command(app_, "lookup", "Say which schedule production would use, and why",
                                "  hone lookup matmul M=512 N=512 K=512", [this] { return Lookup(common_); });
    AddWorkload(command);
    AddDatabaseOption(command);
  }

  void AddRun() {
    CLI::App& command = Command(app_, "run", "Run a kernel as production would, on NumPy files",
                                "  hone run matmul M=512 N=512 K=512 --in a=a.npy --in b=b.npy --out c=c.npy",
                                [this] { return RunKernel(common_, run_); });
    AddWorkload(command);
    AddDatabaseOption(command);
    command.add_option("--in", run_.inputs, "An input, const or not; one for each")->type_name("NAME=FILE");
    command.add_option("--out", run_.outputs, "An output to save; at least one")->type_name("NAME=FILE");
  }

  void AddShow() {
    CLI::App& command =
        Command(app_, "show", "Print the code that production would run",
                "  hone show matmul M=64 N=64 K=64 --as asm", [this] { return Show(common_, show_); });
    AddWorkload(command);
    AddDatabaseOption(command);
    command.add_option("--as", show_.form, "The form of the code (default: loops)")
        ->check(CLI::IsMember({"loops", "llvm", "asm", "ptx"}))
        ->type_name("");
    command.add_option("--schedule", show_.schedule, "Use this schedule, not the database's")
        ->type_name("JSON");
  }

  void AddSpace() {
    CLI::App& command =
        Command(app_, "space", "Describe a workload's search space", "  hone space softmax M=128 N=4096",
                [this] { return DescribeSpace(common_); });
    AddWorkload(command);
    command.add_option("--db", common_.database)
        ->group("");  // accepted, so that scripts can pass it to any command
  }

  void AddReplay() {
    CLI::App& command = Command(app_, "replay", "Run the search on a space that another tuner recorded",
                                "  hone replay cache.json.gz --seeds 41 --trials 200",
                                [this] { return ReplayRecording(common_, replay_); });
    command.add_option("file", replay_.file, "A Kernel Tuner cache file or a T4 file, gzipped or not")
        ->required()
        ->type_name("");
    AddCount(command, "--seeds", replay_.seeds, 1, 100'000,
             "How many runs, with consecutive seeds (default: 1)");
    AddCount(command, "--seed", replay_.search.seed, 0, INT64_MAX, "The first seed (default: 0)");
    AddCount(command, "--trials", replay_.search.max_trials, 1, INT64_MAX,
             "Points that each run visits (default: 200)");
    AddStrategy(command, replay_.search);
  }

  void AddDatabase() {
    CLI::App& group = *app_.add_subcommand("db", "Inspect a database");
    group.footer("");
    AddDatabaseOption(group);
    CLI::App& list = Command(group, "list", "List the champions", "  hone db list --db nightly.db",
                             [this] { return ListDatabase(common_); });
    AddDatabaseOption(list);
    list.add_option("--target", common_.target, "Only those for this target on this machine")
        ->type_name("TARGET");
  }

  CLI::App app_{
      "hone finds the fastest correct schedule for a kernel, stores it, and compiles it for production.",
      "hone"};
  CommonArguments common_;
  TuneArguments tune_;
  RunArguments run_;
  ShowArguments show_;
  ReplayArguments replay_;
  std::function<ExitCode()> chosen_;
};

int Main(int argc, char** argv) {
  // A file that cannot grow is then an error with a message, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  if (argc == 2 && std::string_view(argv[1]) == "worker") {
    ServeAsWorker([](const OpenRequest& request) { return OpenDevice(request); });
    return kDone;
  }
  const int code = CommandLine().Run(argc, argv);
  if (std::fflush(stdout) != 0)
    Fail("cannot write to standard output: {}", std::generic_category().message(errno));
  return code;
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    return hone::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hone: %s\n", hone::Printable(error.what()).c_str());
    return hone::kError;
  }
}
