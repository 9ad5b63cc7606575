// The commands that give a verdict, and the one that records what they judge by.
#include "tuner/regression/check.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "runtime/hardware.h"
#include "search_spaces/text.h"
#include "tuner/cli/output.h"
#include "tuner/cli/verdict_output.h"
#include "tuner/measure/clock.h"
#include "tuner/regression/compare.h"
#include "tuner/regression/programs.h"

namespace hone {
namespace {

// The model of this machine's CPU is that of a file which it wrote.
BenchmarkFile Identified(BenchmarkFile file, const TrackingArguments& arguments) {
  std::array<char, 256> host{};
  if (file.machine.model.empty() && gethostname(host.data(), host.size() - 1) == 0 &&
      file.host == host.data())
    file.machine.model = HostHardware().model;
  if (!arguments.machine.empty()) file.machine = {arguments.machine};
  return file;
}

std::vector<BenchmarkFile> ReadFiles(const TrackingArguments& arguments) {
  std::vector<BenchmarkFile> files;
  files.reserve(arguments.operands.size());
  for (const std::string& path : arguments.operands)
    files.push_back(Identified(ReadBenchmarkFile(path), arguments));
  NamePrograms(files);
  return files;
}

// The base's programs and the head's need not have the same names, so those of a command go by their order.
BenchmarkFile Merged(std::vector<BenchmarkFile> files) {
  BenchmarkFile merged;
  for (BenchmarkFile& file : files) {
    for (auto& [name, result] : file.results) merged.Add(name, std::move(result));
  }
  return merged;
}

// The files that one machine wrote, and what they are judged by.
struct MachineRuns {
  std::vector<BenchmarkFile> files;
  History history;
  std::string no_baseline;  // why, should there be none
};

std::vector<MachineRuns> ByMachine(std::vector<BenchmarkFile> files) {
  std::vector<MachineRuns> machines;
  for (BenchmarkFile& file : files) {
    auto own = std::ranges::find_if(
        machines, [&](const MachineRuns& runs) { return runs.files[0].machine.Matches(file.machine); });
    if (own == machines.end()) own = machines.emplace(own);
    own->files.push_back(std::move(file));
  }
  return machines;
}

bool IsFrom(const BenchmarkFile& file, const std::string& program) {
  return ("/" + file.executable).ends_with("/" + program);
}

// A program's name is longer where it was recorded beside another of the same file name.
void AdoptRecordedNames(MachineRuns& runs) {
  for (BenchmarkFile& file : runs.files) {
    for (const RecordedRun& run : runs.history.runs) {
      if (run.program.size() > file.program.size() && IsFrom(file, run.program)) file.program = run.program;
    }
  }
}

void ReadBaseline(const std::string& path, const std::string& branch, MachineRuns& runs) {
  if (!std::filesystem::exists(path)) {
    runs.history.shared = SharedNames(runs.files);
    runs.no_baseline = fmt::format("there is no database {}", path);
    return;
  }
  const Machine& machine = runs.files[0].machine;
  Database database(path, sql::Access::kRead);
  runs.history = ReadHistory(database, branch, machine, kBaselineCommits, runs.files);
  AdoptRecordedNames(runs);
  runs.no_baseline = fmt::format("{} has too few runs of these benchmarks on {}", branch, machine.Text());
  if (!runs.history.runs.empty()) return;
  for (const Machine& other : RecordedMachines(database, branch))
    runs.no_baseline += "; it has some on " + other.Text();
}

// A re-run is of the file that has its benchmarks; where several have them, of the one with its executable.
// What else the command may have run is no part of this check.
void AddRerun(BenchmarkFile rerun, std::vector<MachineRuns>& machines) {
  MachineRuns* best_machine = nullptr;
  std::string program;
  std::tuple<bool, int64_t, bool> best;
  for (MachineRuns& runs : machines) {
    for (const BenchmarkFile& file : runs.files) {
      const int64_t common = std::ranges::count_if(
          rerun.results, [&](const auto& entry) { return file.results.contains(entry.first); });
      const std::tuple fit(IsFrom(rerun, file.program), common, file.machine.Matches(rerun.machine));
      if (common == 0 || fit <= best) continue;
      best = fit;
      best_machine = &runs;
      program = file.program;
    }
  }
  if (best_machine == nullptr) return;
  rerun.program = program;
  best_machine->files.push_back(std::move(rerun));
}

Judgement Judge(const std::vector<MachineRuns>& machines, const Thresholds& thresholds) {
  Judgement judgement;
  for (const MachineRuns& runs : machines) {
    const std::vector<Finding> verdicts = CheckAgainst(runs.history, runs.files, thresholds);
    if (!HasBaseline(verdicts)) judgement.no_baseline = runs.no_baseline;
    judgement.verdicts.insert(judgement.verdicts.end(), verdicts.begin(), verdicts.end());
  }
  return judgement;
}

Judgement Compared(std::vector<Finding> verdicts, const std::string& no_baseline) {
  const bool has_baseline = HasBaseline(verdicts);
  return {std::move(verdicts), has_baseline ? "" : no_baseline};
}

std::string CurrentBranch() {
  const std::string branch = AskGit({"branch", "--show-current"}).value_or("main");
  // As in the checkout of a pull request, which must stay out of the baseline.
  if (branch.empty()) Fail("git's HEAD is on no branch; name one with --branch");
  return branch;
}

double CommitTime(const std::string& commit) {
  const std::string answer =
      AskGit({"show", "--no-patch", "--format=%ct", "--end-of-options", commit + "^{commit}"}).value_or("");
  return ParseNumber(answer).value_or(UnixSeconds());
}

}  // namespace

ExitCode RecordRun(const CommonArguments& common, const TrackingArguments& arguments) {
  if (arguments.commit.empty()) Fail("--commit is empty");
  const std::vector<BenchmarkFile> files = ReadFiles(arguments);
  const std::string branch = arguments.branch ? *arguments.branch : CurrentBranch();
  const double time =
      arguments.time >= 0 ? static_cast<double>(arguments.time) : CommitTime(arguments.commit);
  Database database(DatabasePath(common), sql::Access::kWrite);
  size_t recorded = 0;
  std::vector<std::string> failed;
  database.connection().Transaction(sql::Access::kWrite, [&] {
    for (const BenchmarkFile& file : files) {
      std::map<std::string, double> times_ns;
      for (const auto& [name, result] : file.results) {
        if (!result.samples_ns.empty()) times_ns[name] = Median(result.samples_ns);
        if (result.failure.empty()) continue;
        fmt::print(stderr, "hone: {} is not recorded: {}\n", Printable(name), Printable(result.failure));
        failed.push_back(name);
      }
      if (!times_ns.empty())
        AddRun(database, branch, {arguments.commit, {time, UnixSeconds()}, file.program}, file, times_ns);
      recorded += times_ns.size();
    }
  });
  const std::string machine = files[0].machine.Text();
  if (common.json) {
    PrintJson({{"recorded", recorded}, {"failed", failed}, {"branch", branch}, {"machine", machine}});
  } else {
    fmt::print("recorded {} benchmarks on {}, for {}\n", recorded, Printable(branch), Printable(machine));
  }
  return failed.empty() ? kDone : kError;
}

ExitCode CheckRun(const CommonArguments& common, const TrackingArguments& arguments) {
  const Thresholds thresholds(arguments.thresholds);
  std::vector<MachineRuns> machines = ByMachine(ReadFiles(arguments));
  for (MachineRuns& runs : machines)
    ReadBaseline(DatabasePath(common), arguments.branch.value_or("main"), runs);
  Judgement judgement = Judge(machines, thresholds);
  for (size_t i = 0; i < kMostReruns && !arguments.rerun.empty(); ++i) {
    const std::vector<std::string> suspects = SuspectsOf(judgement.verdicts);
    if (suspects.empty()) break;
    for (BenchmarkFile& rerun : RunBenchmarkCommand(arguments.rerun, suspects))
      AddRerun(Identified(std::move(rerun), arguments), machines);
    judgement = Judge(machines, thresholds);
  }
  if (const std::vector<std::string> suspects = SuspectsOf(judgement.verdicts); !suspects.empty()) {
    fmt::print(stderr,
               "hone: run the suspects again with --benchmark_filter={}, and check with that file after the "
               "others; or use --rerun\n",
               Printable(QuoteWord(BenchmarkFilter(suspects))));
  }
  return ReportVerdicts(std::move(judgement), common, arguments);
}

ExitCode CompareRuns(const CommonArguments& common, const TrackingArguments& arguments) {
  const Thresholds thresholds(arguments.thresholds);
  const std::string disjoint = "the two have no benchmark in common";
  if (arguments.runs) {
    const double end = Now() + ParseSeconds("--budget", arguments.budget);
    const auto run = [&](bool head, const std::vector<std::string>& names) {
      return Merged(RunBenchmarkCommand(arguments.operands[head ? 1 : 0], names));
    };
    return ReportVerdicts(Compared(CompareInTurns(run, thresholds, [&] { return Now() < end; }), disjoint),
                          common, arguments);
  }
  std::vector<BenchmarkFile> files = ReadFiles(arguments);
  const bool alike = files[0].machine.Matches(files[1].machine);
  if (!alike) files[0].results.clear();
  const std::string unlike =
      fmt::format("the base ran on {}, and the head on {}", files[0].machine.Text(), files[1].machine.Text());
  return ReportVerdicts(Compared(CompareFiles(files[0], files[1], thresholds), alike ? disjoint : unlike),
                        common, arguments);
}

}  // namespace hone
