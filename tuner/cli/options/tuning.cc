// The options of the commands that tune and run kernels.
#include "tuner/cli/commands.h"
#include "tuner/cli/options/command_line.h"
#include "tuner/strategies/strategy.h"

namespace hone {
namespace {

class TuningCommands : public CommandGroup {
 public:
  explicit TuningCommands(CommandLine& line) : CommandGroup(line) {
    AddExtract();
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
    AddDoctor();
  }

 private:
  void AddStrategy(CLI::App& command, SearchOptions& search) {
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
    CLI::App& command = Command(app_, "export", "Write a library and a C header that need no LLVM",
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

  void AddExtract() {
    CLI::App& command =
        Command(app_, "extract", "Make a weighted suite of an ONNX model or a benchdnn shape file",
                "  hone extract model.onnx batch_size=1 sequence_length=128 -o model.suite",
                [this] { return ExtractSuite(common_, extract_); });
    command.add_option("file", extract_.file, "FILE.onnx, or a benchdnn file")->required()->type_name("");
    command
        .add_option("settings,--size", extract_.settings,
                    "A model's dynamic sizes, or benchdnn's mb; and T for the type")
        ->type_name("NAME=VALUE");
    command.add_option("-o,--output", extract_.output, "The suite (default: standard output)")
        ->type_name("FILE");
  }

  void AddDoctor() {
    AddDatabaseOption(Command(app_, "doctor",
                              "Check the hardware, the timer and the toolchain, and say what is missing",
                              "  hone doctor", [this] { return Doctor(common_); }));
  }

  ExtractArguments extract_;
  TuneArguments tune_;
  RunArguments run_;
  ShowArguments show_;
  ReplayArguments replay_;
  ExportArguments export_;
  SubmitArguments submit_;
  ReportArguments report_;
  std::string file_;
  bool only_flags_ = false;
};

}  // namespace

std::unique_ptr<CommandGroup> AddTuningCommands(CommandLine& line) {
  return std::make_unique<TuningCommands>(line);
}

}  // namespace hone
