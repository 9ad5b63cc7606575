#include <cmath>
#include <random>

#include "results/benchmark_file.h"
#include "tests/fixtures/commands.h"

namespace hone {
namespace {

using testing::ElementsAre;
using Times = std::map<std::string, double>;

class Tracking : public CommandTest {
 protected:
  // Times get 0.5% of noise.
  Json Results(const Times& times) {
    Json json = {
        {"context", {{"num_cpus", 4}, {"caches", {{{"type", "Unified"}, {"level", 2}, {"size", 1 << 20}}}}}}};
    for (const auto& [name, time] : times) {
      const double noisy = time * std::normal_distribution(1.0, 0.005)(random_);
      json["benchmarks"].push_back({{"name", name},
                                    {"real_time", noisy},
                                    {"time_unit", "ns"},
                                    {"items_per_second", 1e9 / noisy},
                                    {"label", label_}});
    }
    return json;
  }

  void Record(const Times& times, int runs, const std::string& options = "--branch main") {
    for (int i = 0; i < runs; ++i) {
      folder_.Write("old.json", Results(times).dump());
      ++commit_;
      Succeed(fmt::format("record old.json --commit c{0} --time {0} {1}", commit_, options));
    }
  }

  Json CheckJson(const Json& results, int code, const std::string& options = "") {
    folder_.Write("new.json", results.dump());
    return Succeed("check new.json " + options, code);
  }
  Json Check(const Times& times, int code, const std::string& options = "") {
    return CheckJson(Results(times), code, options);
  }

  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed)
  std::string label_;
  int commit_ = 0;
};

TEST_F(Tracking, E2WhatIsBrokenNeverPasses) {
  EXPECT_THAT(Check({{"a", 100}}, 3)["summary"], HasSubstr("no baseline"));
  EXPECT_EQ(folder_.Names().size(), 1U) << "check never writes";
  Record({{"a", 100}, {"b", 100}}, 12);
  Record({{"of another program", 100}}, 1);
  Check({{"a", 100}, {"b", 100}, {"fresh", 1}}, 0);
  EXPECT_EQ(Check({{"a", 100}}, 1)["regressions"][0]["verdict"], "missing");
  for (const Json& patch :
       {Json{{"error_occurred", true}, {"real_time", 0}}, Json{{"real_time", 0}}, Json{{"skipped", true}}}) {
    Json results = Results({{"a", 100}, {"b", 100}});
    results["benchmarks"][1].update(patch);
    EXPECT_EQ(CheckJson(results, 1)["regressions"][0]["name"], "b");
  }
  for (const auto& [text, message] :
       std::map<std::string, std::string>{{"", "is empty"},
                                          {R"({"benchmarks": []})", "no timed benchmark"},
                                          {R"({"benchmarks": [{"na)", "is cut off"},
                                          {"a 5 ns", "not JSON"}}) {
    folder_.Write("bad.json", text);
    EXPECT_THAT(Refusal("check bad.json"), HasSubstr(message));
  }
  Succeed("accept b --next --reason removed");
  Check({{"a", 100}}, 0);
}

TEST_F(Tracking, E3NeitherAnOldStepNorCreepHidesASlowdown) {
  Record({{"a", 100}}, 20);
  Record({{"a", 50}}, 1);
  EXPECT_EQ(Succeed("accept a --reason faster")["accepted"][0]["commit"], "c21");
  Check({{"a", 60}}, 1);
  Check({{"a", 50}}, 0);
  for (int i = 1; i < 20; ++i) Record({{"a", 50 * std::pow(1.01, i)}}, 1);
  EXPECT_GT(Check({{"a", 50 * std::pow(1.01, 20)}}, 1)["regressions"][0]["ratio"], 1.15);
}

TEST_F(Tracking, ASlowdownAlertsUntilItIsAccepted) {
  Record({{"a", 100}}, 15);
  Check({{"a", 130}}, 0, "--threshold 'a*=40%'");
  Record({{"a", 130}}, 8);
  Check({{"a", 130}}, 1);
  Succeed("accept a --reason 'checks more'");
  Check({{"a", 130}}, 0);
  const Json changes = Succeed("history")["benchmarks"][0]["changes"];
  ASSERT_EQ(changes.size(), 1U);
  EXPECT_EQ(changes[0]["commit"], "c16");
  EXPECT_EQ(changes[0]["accepted"], "checks more");
  Succeed("accept a --next");
  EXPECT_EQ(Check({{"a", 200}}, 0)["benchmarks"][0]["verdict"], "accepted");
  Record({{"a", 200}}, 1);
  Check({{"a", 250}}, 1);
  EXPECT_THAT(Refusal("accept b"), HasSubstr("no recorded benchmark 'b'"));

  Succeed("db merge hone.db hone.db --db merged.db");
  EXPECT_EQ(Succeed("history --db merged.db"), Succeed("history"));
  Succeed("report -o report.html");
  EXPECT_THAT(ReadFile(folder_ / "report.html"), testing::AllOf(HasSubstr("Trends"), HasSubstr(">c16</td>")));
}

TEST_F(Tracking, E4MachinesBranchesAndDirectionsStayApart) {
  Record({{"a", 100}}, 12);
  Record({{"a", 50}}, 6, "--branch topic");
  Check({{"a", 100}}, 0);
  Check({{"a", 100}}, 1, "--baseline topic");
  EXPECT_EQ(Check({{"a", 50}}, 0)["benchmarks"][0]["verdict"], "improved");
  Json elsewhere = Results({{"a", 300}});
  elsewhere["context"]["caches"][0]["size"] = 2 << 20;
  EXPECT_THAT(CheckJson(elsewhere, 3)["summary"], HasSubstr("no baseline"));
  Succeed("compare old.json new.json", 3);
}

TEST_F(Tracking, CausesOfAKernelsSlowdownAreNamed) {
  label_ = "exact schedule=1 code=1";
  Record({{"k", 100}, {"calibration/memory", 100}}, 15);
  EXPECT_EQ(Check({{"k", 130}, {"calibration/memory", 130}}, 3)["benchmarks"][0]["verdict"], "drifted");
  Check({{"k", 200}, {"calibration/memory", 130}}, 1);
  for (const auto& [label, cause] :
       std::map<std::string, std::string>{{"exact schedule=2 code=2", "the schedule changed"},
                                          {"stale schedule=1 code=2", "the generated code changed"},
                                          {"default schedule=2 code=2", "lookup now misses"}}) {
    label_ = label;
    EXPECT_THAT(Check({{"k", 130}, {"calibration/memory", 100}}, 1)["regressions"][0]["note"],
                HasSubstr(cause));
  }
}

TEST_F(Tracking, NamesStayTextInEveryFormat) {
  const std::string name = "a<b>|*@c\"";
  folder_.Write("base.json", Results({{name, 100}}).dump());
  folder_.Write("head.json", Results({{name, 200}}).dump());
  Succeed("compare base.json head.json --markdown out.md --junit out.xml", 1);
  EXPECT_THAT(ReadFile(folder_ / "out.md"), HasSubstr(R"(| a\<b\>\|\*@&#8288;c" | regressed |)"));
  EXPECT_THAT(ReadFile(folder_ / "out.xml"), HasSubstr("name=\"a&#60;b&#62;|*@c&#34;\"><failure"));
  EXPECT_EQ(Succeed("compare --run 'cat base.json' 'cat head.json'", 1)["regressions"][0]["name"], name);
  Succeed("compare --run 'cat base.json' 'cat base.json'");
  EXPECT_THAT(Refusal("compare --run 'cat base.json' 'cat absent'"), HasSubstr("failed with status 1"));
}

TEST_F(Tracking, FilesAreReadAsGoogleBenchmarkWritesThem) {
  const BenchmarkFile file = ReadBenchmarkFile(folder_.Write("a.json",
                                                             "\xEF\xBB\xBF"
                                                             R"({"benchmarks": [
      {"name": "NaN", "run_type": "iteration", "real_time": 2, "time_unit": "us", "rate": NaN, "other": -Infinity},
      {"name": "NaN", "run_type": "iteration", "real_time": 0.003, "time_unit": "ms"},
      {"name": "NaN_mean", "run_name": "NaN", "aggregate_name": "mean", "real_time": 9},
      {"name": "b_mean", "run_name": "b", "aggregate_name": "mean", "real_time": 9},
      {"name": "b_median", "run_name": "b", "aggregate_name": "median", "real_time": 7},
      {"name": "b_cv", "run_name": "b", "aggregate_name": "cv", "real_time": 0.01},
      {"name": "c_BigO", "real_coefficient": 3}]})"));
  EXPECT_EQ(file.results.size(), 2U);
  EXPECT_THAT(file.results.at("NaN").samples_ns, ElementsAre(2000, 3000));
  EXPECT_THAT(file.results.at("b").samples_ns, ElementsAre(7));
}

TEST_F(Tracking, BenchTimesTheChampionsAndSearchesNothing) {
  Succeed("tune matmul M=8 N=8 K=8 --trials 2");
  const std::string before = ReadFile(folder_ / "hone.db");
  const Json rows = Succeed("bench --benchmark_min_time=0.01 --benchmark_out=run.json")["benchmarks"];
  EXPECT_EQ(ReadFile(folder_ / "hone.db"), before);
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[0]["name"], "matmul M=8 N=8 K=8");
  EXPECT_THAT(rows[0]["label"], testing::StartsWith("exact schedule="));
  EXPECT_NEAR(rows[0]["FLOP/s"].get<double>() * rows[0]["real_time"].get<double>() / 1e9, 2 * 8 * 8 * 8, 1);
  EXPECT_EQ(Succeed("record run.json --commit c --branch main")["recorded"], 3);
  EXPECT_THAT(Refusal("bench --benchmark_wrong=1"), HasSubstr("no flag"));
}

}  // namespace
}  // namespace hone
