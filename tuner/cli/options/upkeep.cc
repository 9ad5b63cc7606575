// The options of the commands that manage databases and track regressions.
#include <filesystem>

#include "results/overwrite_guard.h"
#include "tuner/cli/db_commands.h"
#include "tuner/cli/options/command_line.h"
#include "tuner/cli/tracking_commands.h"

namespace hone {
namespace {

// For an option whose absence means something else, so that a shell's unset variable is not taken for that.
std::string NotEmpty(const std::string& value) { return value.empty() ? "its value is empty" : ""; }

// An operand is a file, or a shell command whose words may name files.
void GuardFiles(const TrackingArguments& arguments) {
  const auto note_if_file = [](const std::string& word) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(word, ignored)) NoteInput(word);
  };
  for (const std::string& operand : arguments.operands) {
    note_if_file(operand);
    if (arguments.runs) std::ranges::for_each(Split(operand, ' '), note_if_file);
  }
  std::ranges::for_each(Split(arguments.rerun, ' '), note_if_file);
  for (const std::string& output : {arguments.markdown, arguments.junit}) {
    if (!output.empty()) ClaimOutput(output);
  }
}

class UpkeepCommands : public CommandGroup {
 public:
  explicit UpkeepCommands(CommandLine& line) : CommandGroup(line) {
    AddDatabase();
    AddBench();
    AddRecord();
    AddCheck();
    AddAccept();
    AddCompare();
    AddHistory();
  }

 private:
  void AddBench() {
    CLI::App& command =
        Command(app_, "bench", "Check and time what production would run, under Google Benchmark",
                "  hone bench model.suite --benchmark_out=run.json --benchmark_repetitions=3",
                [this] { return RunBenchmarks(common_, line_.benchmark_flags); });
    AddWorkload(command,
                "A workload or FILE.suite (default: every champion). Google Benchmark's flags may follow",
                /*required=*/false);
    AddLayers(command);
    AddLibraries(command);
  }

  CLI::App& TrackingCommand(const std::string& name, const std::string& about, const std::string& examples,
                            ExitCode (*run)(const CommonArguments&, const TrackingArguments&)) {
    CLI::App& command = Command(app_, name, about, examples, [this, run] {
      GuardFiles(tracking_);
      return run(common_, tracking_);
    });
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
    publish->add_flag("--force", force_, "Replace it even if entries, pins or bans are lost");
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
    prune->add_option("--older-than", prune_.older_than, "Their least age, with a unit (default: 30d)")
        ->type_name("TIME");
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
        ->check(NotEmpty)
        ->type_name("ID");
    if (!rolls_back)
      command
          .add_option("--schedule", mark_.schedule, "This schedule, not the champion's or every marked one")
          ->check(NotEmpty)
          ->type_name("JSON");
    command.add_option("--reason", mark_.reason, "Why, for the record")->type_name("TEXT");
  }

  PruneArguments prune_;
  MarkArguments mark_;
  TrackingArguments tracking_;
  std::vector<std::string> files_;
  std::string file_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<CommandGroup> AddUpkeepCommands(CommandLine& line) {
  return std::make_unique<UpkeepCommands>(line);
}

}  // namespace hone
