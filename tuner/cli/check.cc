// The commands that give a verdict, and the one that records what they judge by.
#include "tuner/regression/check.h"

#include <unistd.h>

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
  return files;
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
        AddRun(database, branch, {arguments.commit, {time, UnixSeconds()}}, file, times_ns);
      recorded += times_ns.size();
    }
  });
  common.json ? PrintJson({{"recorded", recorded},
                           {"failed", failed},
                           {"branch", branch},
                           {"machine", files[0].machine.Text()}})
              : fmt::print("recorded {} benchmarks on {}, for {}\n", recorded, Printable(branch),
                           Printable(files[0].machine.Text()));
  return failed.empty() ? kDone : kError;
}

ExitCode CheckRun(const CommonArguments& common, const TrackingArguments& arguments) {
  const Thresholds thresholds(arguments.thresholds);
  std::vector<BenchmarkFile> files = ReadFiles(arguments);
  const Machine machine = files[0].machine;
  const std::string branch = arguments.branch.value_or("main");
  History history;
  std::string no_baseline = fmt::format("there is no database {}", DatabasePath(common));
  if (std::filesystem::exists(DatabasePath(common))) {
    Database database(DatabasePath(common), sql::Access::kRead);
    history = ReadHistory(database, branch, machine, kBaselineRuns);
    no_baseline = fmt::format("{} has too few runs of these benchmarks on {}", branch, machine.Text());
    for (const Machine& other :
         history.runs.empty() ? RecordedMachines(database, branch) : std::vector<Machine>())
      no_baseline += "; it has some on " + other.Text();
  }
  std::vector<Finding> verdicts = CheckAgainst(history, files, thresholds);
  for (size_t i = 0; i < kMostReruns && !arguments.rerun.empty() && !SuspectsOf(verdicts).empty(); ++i) {
    files.push_back(RunBenchmarkCommand(arguments.rerun, SuspectsOf(verdicts)));
    verdicts = CheckAgainst(history, files, thresholds);
  }
  if (const std::vector<std::string> suspects = SuspectsOf(verdicts); !suspects.empty()) {
    fmt::print(stderr,
               "hone: run the suspects again with --benchmark_filter={}, and check with that file after the "
               "others; or use --rerun\n",
               Printable(QuoteWord(BenchmarkFilter(suspects))));
  }
  return ReportVerdicts(std::move(verdicts), no_baseline, common, arguments);
}

ExitCode CompareRuns(const CommonArguments& common, const TrackingArguments& arguments) {
  const Thresholds thresholds(arguments.thresholds);
  const std::string disjoint = "the two have no benchmark in common";
  if (arguments.runs) {
    const double end = Now() + ParseSeconds("--budget", arguments.budget);
    const auto run = [&](bool head, const std::vector<std::string>& names) {
      return RunBenchmarkCommand(arguments.operands[head ? 1 : 0], names);
    };
    return ReportVerdicts(CompareInTurns(run, thresholds, [&] { return Now() < end; }), disjoint, common,
                          arguments);
  }
  std::vector<BenchmarkFile> files = ReadFiles(arguments);
  const bool alike = files[0].machine.Matches(files[1].machine);
  if (!alike) files[0].results.clear();
  return ReportVerdicts(CompareFiles(files[0], files[1], thresholds),
                        alike ? disjoint
                              : fmt::format("the base ran on {}, and the head on {}", files[0].machine.Text(),
                                            files[1].machine.Text()),
                        common, arguments);
}

}  // namespace hone
