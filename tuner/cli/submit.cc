// A nightly run on Slurm: a job array for each partition, and then a job that merges and publishes.
#include <cmath>
#include <nlohmann/json.hpp>

#include "results/files.h"
#include "results/schema.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/cli/sbatch_options.h"
#include "tuner/cli/slurm.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr int kMostRestarts = 3;
// A tuner ends within seconds of its budget. The rest is for starting it from a slow shared file system.
constexpr int64_t kTaskMarginMinutes = 5;
// Merging a night's trials takes seconds for each shard, and may wait for other users of the database.
constexpr int64_t kPublishingMinutes = 30;
// Slurm shows no longer limit than this.
constexpr double kMinutesInAYear = 365 * 24 * 60;

// Slurm kills what is left of a job once its shell has gone. So at a time limit or scancel the shell passes
// the signal on, and stays until the tuner has crowned what it found; each signal cuts a `wait` short. Slurm
// requeues a task that it pre-empts, and the script one whose tuner alone is killed.
constexpr const char* kTaskScript = R"(tuner= stopped=
trap 'stopped=yes; kill -TERM $tuner 2>/dev/null' TERM INT HUP USR1 USR2
{0} --shard "$SLURM_ARRAY_TASK_ID/{1}" --db {2}"-$SLURM_ARRAY_TASK_ID.db" &
tuner=$!
[ -z "$stopped" ] || kill -TERM $tuner
while wait $tuner; status=$?; kill -0 $tuner 2>/dev/null; do :; done
if [ -z "$stopped" ] && [ "$status" -gt 128 ] && [ "${{SLURM_RESTART_COUNT:-0}}" -lt {3} ]; then
  scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
)";

// Every word reaches the shell in quotes.
std::string ShellLine(Words words) {
  std::ranges::transform(words, words.begin(), QuoteWord);
  return Join(words, " ");
}

Words Joined(std::initializer_list<Words> parts) {
  Words words;
  for (const Words& part : parts) words.insert(words.end(), part.begin(), part.end());
  return words;
}

std::string HoneLine(const Words& words) {
  return ShellLine(Joined({{fs::read_symlink("/proc/self/exe")}, words}));
}

// The last job would find this out only when the tuning is over.
void RequirePublishable(const fs::path& output) {
  if (!fs::is_directory(output.parent_path()))
    Fail("cannot publish {}: its folder does not exist", output.string());
  if (!fs::exists(output)) return;
  if (!fs::is_regular_file(output) ||
      PublishedChecksum(Database(output, sql::Access::kRead).connection()).empty())
    Fail("{} is not a published file, and only those are replaced", output.string());
}

struct Partition {
  std::string name;
  std::string target;
  int64_t most_minutes = INT64_MAX;
};

class Submission {
 public:
  // Checks all that it can, and submits nothing.
  Submission(const CommonArguments& common, const SubmitArguments& arguments)
      : arguments_(arguments),
        options_(ReadSbatchOptions(arguments.sbatch_options, arguments.shards)),
        budget_minutes_(
            std::ceil(std::min(ParseSeconds("--budget", arguments.budget) / 60, kMinutesInAYear))),
        database_(fs::absolute(DatabasePath(common))),
        output_(fs::absolute(arguments.output)) {
    for (const std::string& suite : common.workload) suites_.push_back(fs::absolute(suite));
    ReadSuites(suites_);
    for (const std::string& text : arguments.partitions) partitions_.push_back(ReadPartition(text));
    const Database writable(database_, sql::Access::kWrite);
    fs::create_directories(arguments.folder);
    RequirePublishable(output_);
    std::string pattern = fs::absolute(arguments.folder) / "run-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) CheckSystem(-1, "make a folder in " + arguments.folder);
    folder_ = pattern;
  }

  const fs::path& folder() const { return folder_; }
  bool Waits() const { return arguments_.waits || options_.waits; }

  struct Jobs {
    Words tuning;
    Slurm::Job publishing;
  };

  // All of the jobs or none: arrays that nothing will merge would only hold their nodes.
  Jobs SubmitAll() {
    Jobs jobs;
    try {
      for (size_t i = 0; i < partitions_.size(); ++i) {
        jobs.tuning.push_back(SubmitShards(fmt::format("part{}", i), partitions_[i]));
        fmt::print(stderr, "hone: job {} tunes on {}\n", jobs.tuning[i], Printable(arguments_.partitions[i]));
      }
      jobs.publishing = SubmitEnd(jobs.tuning);
    } catch (const std::exception& error) {
      const std::string cancelled = slurm_.CancelAll();
      Fail("{}{}{}", error.what(), cancelled.empty() ? "" : "; ", cancelled);
    }
    return jobs;
  }

 private:
  // `text` is NAME or NAME:TARGET. Slurm accepts a job that asks for more time than its partition allows, and
  // never starts it.
  Partition ReadPartition(const std::string& text) const {
    const size_t colon = text.find(':');
    Partition partition{text.substr(0, colon), colon == std::string::npos ? "cpu" : text.substr(colon + 1)};
    if (options_.names_time || options_.names_clusters) return partition;
    partition.most_minutes = slurm_.MostMinutes(partition.name).value_or(INT64_MAX);
    if (budget_minutes_ > partition.most_minutes) {
      Fail(
          "--budget {} is over the {} minutes that partition {} allows; lower it and use more --shards, or "
          "give --sbatch=--time",
          arguments_.budget, partition.most_minutes, partition.name);
    }
    return partition;
  }

  // Returns the job's number.
  std::string SubmitShards(const std::string& name, const Partition& partition) {
    const std::string stem = folder_ / name;
    const std::string tune = HoneLine(Joined({{"tune"},
                                              suites_,
                                              {"--target", partition.target, "--budget", arguments_.budget,
                                               "--job", folder_.filename(), "--base", database_}}));
    for (int64_t shard = 0; shard < arguments_.shards; ++shard)
      shards_.push_back(fmt::format("{}-{}.db", stem, shard));
    const Words options = Joined({Defaults(partition, budget_minutes_ + kTaskMarginMinutes, name + "-%a.log"),
                                  {fmt::format("--array=0-{}", arguments_.shards - 1), "--exclusive"},
                                  options_.for_arrays});
    const std::string script =
        fmt::format(kTaskScript, tune, arguments_.shards, QuoteWord(stem), kMostRestarts);
    return Submit(name, script, options, {}).number;
  }

  // What the shards found is kept even if some are missing, but then nothing is published.
  Slurm::Job SubmitEnd(const Words& after) {
    const std::string merged = folder_ / "merged.db";
    Words lines = {"status=0"};
    for (const std::string& shard : shards_)
      lines.push_back(HoneLine({"db", "merge", shard, "--db", merged}) + " || status=2");
    lines.insert(lines.end(),
                 {"set -e", HoneLine({"db", "merge", merged, "--db", database_}),
                  HoneLine(Joined({{"db", "coverage"}, suites_, {"--db", merged}})), "[ \"$status\" = 0 ]",
                  HoneLine({"db", "publish", "--db", database_, "-o", output_})});
    Words order = {"--dependency=afterany:" + Join(after, ":")};
    if (Waits()) order.emplace_back("--wait");
    return Submit("publish", Join(lines, "\n") + "\n",
                  Defaults(partitions_[0], kPublishingMinutes, "publish.log"), order);
  }

  Words Defaults(const Partition& partition, int64_t minutes, const std::string& log) const {
    Words options = {
        "--partition=" + partition.name, "--requeue",      "--open-mode=append", "--job-name=hone",
        "--chdir=" + folder_.string(),   "--output=" + log};
    if (!options_.names_time)
      options.push_back(fmt::format("--time={}", std::min(minutes, partition.most_minutes)));
    return options;
  }

  // The last of an option's values prevails, so the user's come between `defaults` and `fixed`.
  Slurm::Job Submit(const std::string& name, const std::string& script, const Words& defaults,
                    const Words& fixed) {
    const std::string path = folder_ / (name + ".sh");
    WriteFile(path, "#!/bin/sh\n" + script);
    // If the user's last option lacks its value, it takes this word, which Slurm::Submit gives again.
    return slurm_.Submit(Joined({defaults, options_.for_every_job, {"--parsable"}, fixed}), path);
  }

  const SubmitArguments& arguments_;
  const SbatchOptions options_;
  const int64_t budget_minutes_;
  const std::string database_;
  const std::string output_;
  Slurm slurm_;
  Words suites_;
  std::vector<Partition> partitions_;
  fs::path folder_;
  Words shards_;
};

}  // namespace

ExitCode Submit(const CommonArguments& common, const SubmitArguments& arguments) {
  Submission submission(common, arguments);
  const auto [tuning, last] = submission.SubmitAll();
  if (last.failed)
    Fail("job {} failed, and nothing was published; see {}", last.number,
         (submission.folder() / "publish.log").string());
  if (common.json) {
    PrintJson({{"folder", submission.folder()}, {"tuning_jobs", tuning}, {"publishing_job", last.number}});
    return kDone;
  }
  fmt::print("job {} {} {}; scripts, shards and logs are in {}\n", last.number,
             submission.Waits() ? "published" : "will publish", Printable(arguments.output),
             Printable(submission.folder()));
  return kDone;
}

}  // namespace hone
