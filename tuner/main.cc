// The command line: its options and their help.
#include <CLI/CLI.hpp>
#include <csignal>

#include "runtime/build_identity.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/db_commands.h"
#include "tuner/cli/output.h"
#include "tuner/cli/tracking_commands.h"
#include "tuner/measure/devices.h"
#include "tuner/measure/worker.h"
#include "tuner/strategies/strategy.h"

namespace hone {
namespace {

constexpr const char* kWorkloadHelp =
    "A built-in, FILE.hone[:KERNEL] or a T1 problem FILE.json, then its sizes: matmul M=512 N=512 K=512 "
    "T=bf16";

constexpr const char* kSuiteHelp =
    "A workload, such as matmul M=512 N=512 K=512 or my.hone H=64,128; or FILE.suite";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string(CompilerIdentity()));
    app_.footer(fmt::format(
        "Built-in kernels:\n  {}\n\nExit codes: 0 done, 1 regression, 2 error, 3 inconclusive.\nRun 'hone "
        "COMMAND --help' for a command's options.",
        Join(BuiltinNames(), " ")));
    AddTune();
    AddLookup();
    AddTrials();
    AddRun();
    AddShow();
    AddSpace();
    AddReplay();
    AddExport();
    AddSubmit();
    AddReport();
    AddDatabase();
    AddBench();
    AddRecord();
    AddCheck();
    AddAccept();
    AddCompare();
    AddHistory();
  }

  int Run(int argc, char** argv) {
    try {
      // Google Benchmark reads its own flags.
      std::vector<char*> own;
      for (char* word : std::span(argv, argc)) {
        const bool theirs = own.size() > 1 && std::string_view(own[1]) == "bench" &&
                            std::string_view(word).starts_with("--benchmark_");
        (theirs ? benchmark_flags_ : own).push_back(word);
      }
      app_.parse(static_cast<int>(own.size()), own.data());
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

  void AddWorkload(CLI::App& command, const std::string& help = kWorkloadHelp, bool required = true) {
    command.add_option("workload", common_.workload, help)->required(required)->type_name("");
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

  // For the commands that look a schedule up.
  void AddLayers(CLI::App& command) {
    AddDatabaseOption(command);
    command
        .add_option("--base", common_.bases,
                    "A database below it, which is only read; may be repeated (default: $HONE_BASE_DB)")
        ->type_name("FILE")
        ->allow_extra_args(false);
  }

  void AddLibraries(CLI::App& command) {
    command
        .add_option("--link", common_.libraries,
                    "A shared library that your own source calls; may be repeated")
        ->type_name("LIB")
        ->allow_extra_args(false);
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
    AddWorkload(command, kSuiteHelp, /*required=*/false);
    AddLayers(command);
    AddLibraries(command);
    command.add_option("--t4", tune_.t4, "Also write the trials as a T4 results file")->type_name("FILE");
    command.add_option("--shard", tune_.shard, "Tune only part I of N, counted from 0")->type_name("I/N");
    command.add_flag(
        "--revalidate", tune_.revalidates,
        "Only check and time again the champions of other builds; with no workload, all of them");
    SearchOptions& search = tune_.search;
    command
        .add_option(
            "--budget", tune_.budget,
            "Time for the whole command (default: until each search converges, or no limit with --trials)")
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
    CLI::App& command =
        Command(app_, "lookup", "Say which schedule production would use, and why",
                "  hone lookup matmul M=512 N=512 K=512", [this] { return Lookup(common_, only_flags_); });
    AddWorkload(command);
    AddLayers(command);
    command.add_flag("--flags", only_flags_, "For a problem file, print only its parameters, as -D options");
  }

  void AddTrials() {
    CLI::App& command = Command(app_, "trials", "List a workload's trials, or write them as T4",
                                "  hone trials problem.json --t4 results.json",
                                [this] { return ListTrials(common_, file_); });
    AddWorkload(command);
    AddDatabaseOption(command);
    command.add_option("--t4", file_, "Write a T4 results file")->type_name("FILE");
  }

  void AddRun() {
    CLI::App& command = Command(app_, "run", "Run a kernel as production would, on NumPy files",
                                "  hone run matmul M=512 N=512 K=512 --in a=a.npy --in b=b.npy --out "
                                "c=c.npy\n  hone run launch.mlir --via spirv",
                                [this] { return RunKernel(common_, run_); });
    AddWorkload(command);
    AddLayers(command);
    AddLibraries(command);
    command.add_option("--via", run_.via, "How an MLIR file's GPU kernels are lowered (default: nvvm)")
        ->check(CLI::IsMember({"nvvm", "spirv"}))
        ->type_name("");
    command.add_option("--in", run_.inputs, "An input, const or not; one for each. A scalar may be a number")
        ->type_name("NAME=FILE");
    command.add_option("--out", run_.outputs, "An output to save; at least one")->type_name("NAME=FILE");
  }

  void AddShow() {
    CLI::App& command =
        Command(app_, "show", "Print the code that production would run",
                "  hone show matmul M=64 N=64 K=64 --as asm", [this] { return Show(common_, show_); });
    AddWorkload(command);
    AddLayers(command);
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

  void AddExport() {
    CLI::App& command = Command(app_, "export", "Write a static library and a C header that need no LLVM",
                                "  hone export model.suite -o generated --name model",
                                [this] { return ExportKernels(common_, export_); });
    AddWorkload(command, kSuiteHelp);
    AddLayers(command);
    command.add_option("-o,--output", export_.folder, "The folder for libNAME.a and NAME.h")
        ->required()
        ->type_name("DIR");
    command
        .add_option("--name", export_.name,
                    "The library's name, which starts every symbol (default: kernels)")
        ->type_name("NAME");
  }

  void AddSubmit() {
    CLI::App& command = Command(
        app_, "submit", "Tune a suite on Slurm partitions, then merge, check coverage and publish",
        "  hone submit model.suite -p zen4 -p h100:cuda --shards 8 --budget 20m --db all.db -o shipped.db",
        [this] { return Submit(common_, submit_); });
    command.add_option("suite", common_.workload, "FILE.suite")->required()->type_name("");
    AddDatabaseOption(command);
    command
        .add_option("-p,--partition", submit_.partitions,
                    "One kind of hardware, and its target (default: cpu); may be repeated")
        ->required()
        ->type_name("NAME[:TARGET]")
        ->allow_extra_args(false);
    AddCount(command, "--shards", submit_.shards, 1, kMaxShards, "Tasks on each partition (default: 1)");
    command.add_option("--budget", submit_.budget, "Time for each task")->required()->type_name("TIME");
    command.add_option("-o,--output", submit_.output, "The file to publish")->required()->type_name("FILE");
    command
        .add_option("--folder", submit_.folder,
                    "Where runs keep their scripts, shards and logs (default: hone-runs)")
        ->type_name("DIR");
    command
        .add_option("--sbatch", submit_.sbatch_options,
                    "An option for every sbatch, as in --sbatch=--account=ml; may be repeated")
        ->type_name("OPTION")
        ->allow_extra_args(false);
    command.add_flag("--wait", submit_.waits, "Return only when the file is published");
  }

  void AddReport() {
    CLI::App& command =
        Command(app_, "report", "Write one self-contained HTML page on a database",
                "  hone report -o report.html", [this] { return WriteReport(common_, report_); });
    command.add_option("workload", common_.workload, "Report only on these: a workload or FILE.suite")
        ->type_name("");
    AddDatabaseOption(command);
    command.add_option("-o,--output", report_.output, "The page")->required()->type_name("FILE");
    command
        .add_option("--since", report_.since, "How far back improvements and failures count (default: 1d)")
        ->type_name("TIME");
  }

  void AddBench() {
    CLI::App& command =
        Command(app_, "bench", "Check and time what production would run, under Google Benchmark",
                "  hone bench model.suite --benchmark_out=run.json --benchmark_repetitions=3",
                [this] { return RunBenchmarks(common_, benchmark_flags_); });
    AddWorkload(command,
                "A workload or FILE.suite (default: every champion). Google Benchmark's flags may follow",
                /*required=*/false);
    AddLayers(command);
    AddLibraries(command);
  }

  CLI::App& TrackingCommand(const std::string& name, const std::string& about, const std::string& examples,
                            ExitCode (*run)(const CommonArguments&, const TrackingArguments&)) {
    CLI::App& command = Command(app_, name, about, examples, [this, run] { return run(common_, tracking_); });
    AddDatabaseOption(command);
    return command;
  }

  void AddMachine(CLI::App& command) {
    command
        .add_option("--machine", tracking_.machine,
                    "The machine's name (default: its CPUs and caches, from the file)")
        ->type_name("NAME");
  }

  void AddBaseline(CLI::App& command) {
    command
        .add_option("--baseline,--branch", tracking_.branch,
                    "The branch whose history counts (default: main)")
        ->type_name("BRANCH");
    command
        .add_option("--threshold", tracking_.thresholds,
                    "The least change that matters (default: 2%), or GLOB=5% for some; may be repeated")
        ->type_name("PERCENT")
        ->allow_extra_args(false);
  }

  void AddVerdictOutput(CLI::App& command) {
    command.add_option("--format", tracking_.format, "The form of the output (default: table)")
        ->check(CLI::IsMember({"table", "json", "markdown", "junit"}))
        ->type_name("");
    command.add_option("--markdown", tracking_.markdown, "Also write Markdown here")->type_name("FILE");
    command.add_option("--junit", tracking_.junit, "Also write JUnit XML here")->type_name("FILE");
  }

  void AddRecord() {
    CLI::App& command = TrackingCommand("record", "Add Google Benchmark results to the history",
                                        "  hone record run.json --commit $(git rev-parse HEAD)", RecordRun);
    command.add_option("files", tracking_.operands, "Google Benchmark's JSON")->required()->type_name("");
    command.add_option("--commit", tracking_.commit, "The commit that was measured")
        ->required()
        ->type_name("ID");
    command
        .add_option("--branch", tracking_.branch,
                    "Its branch (default: git's current one; outside a repository, main)")
        ->type_name("BRANCH");
    AddCount(command, "--time", tracking_.time, 0, int64_t{1} << 50,
             "Its time, in Unix seconds (default: from git, else now)");
    AddMachine(command);
  }

  void AddCheck() {
    CLI::App& command =
        TrackingCommand("check", "Judge Google Benchmark results against the history",
                        "  hone check run.json --rerun ./my_benchmarks --markdown comment.md", CheckRun);
    command
        .add_option("files", tracking_.operands,
                    "Google Benchmark's JSON, then that of any re-runs of the suspects")
        ->required()
        ->type_name("");
    command
        .add_option("--rerun", tracking_.rerun,
                    "A shell command that runs the benchmarks, to measure suspects again")
        ->type_name("COMMAND");
    AddBaseline(command);
    AddMachine(command);
    AddVerdictOutput(command);
  }

  void AddAccept() {
    CLI::App& command =
        TrackingCommand("accept", "Make a benchmark's latest change its new baseline",
                        "  hone accept BM_Parse --reason 'it now validates its input'", AcceptChange);
    command.add_option("names", tracking_.operands, "Benchmarks, by name or glob")->required()->type_name("");
    command.add_option("--reason", tracking_.reason, "Why, for the record")->type_name("TEXT");
    command.add_flag("--next", tracking_.next, "Accept a change, or a removal, that is not recorded yet");
    AddBaseline(command);
  }

  void AddCompare() {
    CLI::App& command = TrackingCommand(
        "compare", "Compare two result files, or two commands run in turns",
        "  hone compare base.json head.json\n  hone compare --run old/benchmarks new/benchmarks",
        CompareRuns);
    command.add_option("operands", tracking_.operands, "BASE and HEAD")
        ->required()
        ->expected(2)
        ->type_name("");
    command.add_flag("--run", tracking_.runs, "They are shell commands that run Google Benchmark programs");
    command
        .add_option("--budget", tracking_.budget,
                    "With --run, when to stop measuring suspects (default: 10m)")
        ->type_name("TIME");
    AddBaseline(command);
    command.get_option("--baseline")->group("");
    AddVerdictOutput(command);
  }

  void AddHistory() {
    CLI::App& command = TrackingCommand("history", "List the commits at which benchmarks changed",
                                        "  hone history 'BM_Parse/*' --threshold 5%", ShowHistory);
    command.add_option("names", tracking_.operands, "Benchmarks, by name or glob (default: all)")
        ->type_name("");
    AddBaseline(command);
  }

  void AddDatabase() {
    CLI::App& group = *app_.add_subcommand("db", "Inspect, merge, publish and edit databases");
    group.footer("");
    AddDatabaseOption(group);
    const auto add = [&](const std::string& name, const std::string& about, const std::string& example,
                         const std::function<ExitCode()>& run) {
      CLI::App& command = Command(group, name, about, fmt::format("  hone db {} {}", name, example), run);
      AddDatabaseOption(command);
      return &command;
    };
    const auto filter = [&](CLI::App* command) {
      command->add_option("--target", common_.target, "Only the entries for this target on this machine")
          ->type_name("TARGET");
      return command;
    };
    filter(add("list", "List the champions", "--db nightly.db", [this] { return ListDatabase(common_); }));
    filter(add("diff", "List the champions that differ between two databases", "old.db new.db",
               [this] { return DiffDatabases(common_, files_); }))
        ->add_option("files", files_, "BEFORE, and AFTER (default: the database)")
        ->required()
        ->expected(1, 2)
        ->type_name("");
    filter(add("coverage", "Say which workloads lack a champion on each hardware; exits with 3 if any does",
               "model.suite", [this] { return ShowCoverage(common_); }))
        ->add_option("workload", common_.workload, kSuiteHelp)
        ->required()
        ->type_name("");
    add("verify", "Check the whole file, and a published file's checksum", "--db shipped.db",
        [this] { return VerifyDatabase(common_); });
    add("merge", "Add other databases to this one, all or none", "shard-*.db --db all.db",
        [this] { return MergeDatabases(common_, files_); })
        ->add_option("inputs", files_, "The databases to read")
        ->required()
        ->type_name("");
    CLI::App* publish =
        add("publish", "Write the small, read-only file that production uses", "--db all.db -o shipped.db",
            [this] { return PublishDatabase(common_, file_, force_); });
    publish->add_option("-o,--output", file_, "The file")->required()->type_name("FILE");
    publish->add_flag("--force", force_, "Replace it even if entries are lost");
    add("dump", "Print everything as sorted lines of JSON", "> hone.jsonl",
        [this] { return DumpDatabase(common_, file_); })
        ->add_option("-o,--output", file_, "Write this file instead")
        ->type_name("FILE");
    add("load", "Add what dump printed", "hone.jsonl --db new.db",
        [this] { return LoadDatabase(common_, file_); })
        ->add_option("file", file_, "The dump, or - for standard input")
        ->required()
        ->type_name("");
    CLI::App* prune = add("prune", "Delete old trials and past confirmations", "--older-than 90d",
                          [this] { return PruneDatabase(common_, prune_); });
    prune->add_option("--older-than", prune_.older_than, "Their least age (default: 30d)")->type_name("TIME");
    AddCount(*prune, "--keep", prune_.kept_schedules, 0, INT32_MAX,
             "How many of each entry's latest schedules stay, for rollback (default: 3)");

    AddMark(group, "rollback", "Go back to the champion before this one, and ban this one", Mark::kBan);
    AddMark(group, "pin", "Keep to one champion, whatever is tuned or merged", Mark::kPin);
    AddMark(group, "unpin", "Undo pin", Mark::kUnpin);
    AddMark(group, "ban", "Never use or crown a schedule", Mark::kBan);
    AddMark(group, "unban", "Undo ban and rollback", Mark::kUnban);
  }

  void AddMark(CLI::App& group, const std::string& name, const std::string& about, Mark::Kind kind) {
    const bool rolls_back = name == "rollback";
    CLI::App& command =
        Command(group, name, about,
                fmt::format("  hone db {} matmul M=512 N=512 K=512 --reason 'bug 17'", name), [=, this] {
                  mark_.kind = kind;
                  mark_.rolls_back = rolls_back;
                  return MarkEntry(common_, mark_);
                });
    AddWorkload(command);
    AddLayers(command);
    command
        .add_option("--hardware", mark_.hardware,
                    "Another machine's entry, by the start of the id that list shows")
        ->type_name("ID");
    if (!rolls_back)
      command
          .add_option("--schedule", mark_.schedule, "This schedule, not the champion's or every marked one")
          ->type_name("JSON");
    command.add_option("--reason", mark_.reason, "Why, for the record")->type_name("TEXT");
  }

  CLI::App app_{
      "hone finds the fastest correct schedule for a kernel, stores it, and compiles it for production.",
      "hone"};
  CommonArguments common_;
  TuneArguments tune_;
  RunArguments run_;
  ShowArguments show_;
  ReplayArguments replay_;
  ExportArguments export_;
  SubmitArguments submit_;
  ReportArguments report_;
  PruneArguments prune_;
  MarkArguments mark_;
  TrackingArguments tracking_;
  std::vector<char*> benchmark_flags_;
  std::vector<std::string> files_;
  std::string file_;
  bool force_ = false;
  bool only_flags_ = false;
  std::function<ExitCode()> chosen_;
};

int Main(int argc, char** argv) {
  // A file that cannot grow is then an error with a message, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  if (argc >= 2 && std::string_view(argv[1]) == "worker") {
    ServeAsWorker([&](const OpenRequest& request) {
      LinkLibraries({.libraries = {argv + 2, argv + argc}});
      return OpenDevice(request);
    });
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
