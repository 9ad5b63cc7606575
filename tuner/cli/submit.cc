// A nightly run on Slurm: a job array for each partition, and then a job that merges and publishes.
#include <llvm/Support/Program.h>

#include <nlohmann/json.hpp>

#include "results/files.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr int kMostRestarts = 3;

// Every word reaches the shell in quotes.
std::string ShellLine(Words words) {
  std::ranges::transform(words, words.begin(), QuoteWord);
  return Join(words, " ");
}

class Submission {
 public:
  Submission(const CommonArguments& common, const SubmitArguments& arguments)
      : arguments_(arguments), database_(fs::absolute(DatabasePath(common))) {
    for (const std::string& suite : common.workload) suites_.push_back(fs::absolute(suite));
    ReadSuites(suites_);
    ParseSeconds("--budget", arguments.budget);
    const Database writable(database_, sql::Access::kWrite);
    const llvm::ErrorOr<std::string> found = llvm::sys::findProgramByName("sbatch");
    if (!found)
      Fail(
          "sbatch is not on the PATH; without Slurm, run `hone tune --shard I/N` and `hone db merge` "
          "yourself");
    sbatch_ = *found;
    fs::create_directories(arguments.folder);
    std::string pattern = fs::absolute(arguments.folder) / "run-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) CheckSystem(-1, "make a folder in " + arguments.folder);
    folder_ = pattern;
  }

  const fs::path& folder() const { return folder_; }

  // `partition` is NAME or NAME:TARGET. Returns the job's number.
  std::string SubmitShards(const std::string& partition) {
    const size_t colon = partition.find(':');
    const std::string stem = folder_ / fmt::format("part{}", partitions_++);
    const Words tune =
        Hone({"tune"}, suites_,
             {"--target", colon == std::string::npos ? "cpu" : partition.substr(colon + 1), "--budget",
              arguments_.budget, "--job", folder_.filename(), "--base", database_});
    for (int64_t shard = 0; shard < arguments_.shards; ++shard)
      shards_.push_back(fmt::format("{}-{}.db", stem, shard));
    // Slurm requeues a task that it pre-empts, and the script one whose tuner is killed.
    const std::string script =
        fmt::format(R"({} --shard "$SLURM_ARRAY_TASK_ID/{}" --db {}"-$SLURM_ARRAY_TASK_ID.db"
status=$?
if [ "$status" -gt 128 ] && [ "${{SLURM_RESTART_COUNT:-0}}" -lt {} ]; then
  scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
)",
                    ShellLine(tune), arguments_.shards, QuoteWord(stem), kMostRestarts);
    return Submit(
        stem, script,
        {"--partition=" + partition.substr(0, colon), fmt::format("--array=0-{}", arguments_.shards - 1),
         "--exclusive", "--output=" + fs::path(stem).filename().string() + "-%a.log"});
  }

  // What the shards found is kept even if some are missing, but then nothing is published.
  std::string SubmitEnd(const Words& after) {
    const std::string merged = folder_ / "merged.db";
    std::string script = "status=0\n";
    for (const std::string& shard : shards_)
      script += ShellLine(Hone({"db", "merge", shard, "--db", merged})) + " || status=2\n";
    script += "set -e\n" + ShellLine(Hone({"db", "merge", merged, "--db", database_})) + "\n" +
              ShellLine(Hone({"db", "coverage"}, suites_, {"--db", merged})) + "\n[ \"$status\" = 0 ]\n" +
              ShellLine(Hone({"db", "publish", "--db", database_, "-o", fs::absolute(arguments_.output)})) +
              "\n";
    Words options = {"--partition=" + arguments_.partitions[0].substr(0, arguments_.partitions[0].find(':')),
                     "--dependency=afterany:" + Join(after, ":"), "--output=publish.log"};
    if (arguments_.waits) options.emplace_back("--wait");
    return Submit(folder_ / "publish", script, std::move(options));
  }

 private:
  static Words Hone(Words words, const Words& more = {}, const Words& last = {}) {
    words.insert(words.begin(), fs::read_symlink("/proc/self/exe"));
    for (const Words* part : {&more, &last}) words.insert(words.end(), part->begin(), part->end());
    return words;
  }

  // The user's options come last, and so prevail.
  std::string Submit(const std::string& stem, const std::string& script, Words options) const {
    WriteFile(stem + ".sh", "#!/bin/sh\n" + script);
    options.insert(options.begin(), {sbatch_, "--parsable", "--requeue", "--open-mode=append",
                                     "--job-name=hone", "--chdir=" + folder_.string()});
    options.insert(options.end(), arguments_.sbatch_options.begin(), arguments_.sbatch_options.end());
    options.push_back(stem + ".sh");
    const std::string answer = stem + ".id";
    const std::array<std::optional<llvm::StringRef>, 3> streams = {std::nullopt, answer, std::nullopt};
    const int status = llvm::sys::ExecuteAndWait(
        sbatch_, std::vector<llvm::StringRef>(options.begin(), options.end()), std::nullopt, streams);
    const std::string text = ReadTextFile(answer);
    std::string job = text.substr(0, text.find_first_of(";\n"));
    if (!ParseInteger(job)) Fail("sbatch refused {}.sh", stem);
    if (status != 0) Fail("job {} failed, and nothing was published; see {}.log", job, stem);
    return job;
  }

  const SubmitArguments& arguments_;
  std::string database_;
  Words suites_;
  std::string sbatch_;
  fs::path folder_;
  int partitions_ = 0;
  Words shards_;
};

}  // namespace

ExitCode Submit(const CommonArguments& common, const SubmitArguments& arguments) {
  Submission submission(common, arguments);
  Words jobs;
  for (const std::string& partition : arguments.partitions) {
    jobs.push_back(submission.SubmitShards(partition));
    fmt::print(stderr, "hone: job {} tunes on {}\n", jobs.back(), Printable(partition));
  }
  const std::string last = submission.SubmitEnd(jobs);
  common.json ? PrintJson({{"folder", submission.folder()}, {"tuning_jobs", jobs}, {"publishing_job", last}})
              : fmt::print("job {} {} {}; scripts, shards and logs are in {}\n", last,
                           arguments.waits ? "published" : "will publish", Printable(arguments.output),
                           Printable(submission.folder()));
  return kDone;
}

}  // namespace hone
