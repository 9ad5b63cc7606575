#include <cmath>
#include <random>

#include "results/benchmark_file.h"
#include "tests/fixtures/commands.h"
#include "tuner/regression/programs.h"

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

  // Returns the file's name. `context` is added to the usual.
  std::string Write(const std::string& name, const Times& times, const Json& context) {
    Json results = Results(times);
    results["context"].update(context);
    folder_.Write(name, results.dump());
    return name;
  }
  // The files of the programs `one` and `two`.
  std::string WriteBoth(const Times& one, const Times& two) {
    return Write("one.json", one, {{"executable", "build/one"}}) + " " +
           Write("two.json", two, {{"executable", "build/two"}});
  }
  void RecordFiles(const std::string& files) {
    Succeed(fmt::format("record {0} --commit c{1} --time {1} --branch main", files, commit_));
  }
  // As a release that stored no program or version would have left them.
  void ForgetContexts() {
    sql::Connection(folder_ / "hone.db", sql::Access::kWrite, 1000)
        .Query("UPDATE runs SET labels = '{}'", {});
  }
  static std::vector<std::string> Regressions(const Json& report) {
    std::vector<std::string> names;
    for (const Json& one : report["regressions"]) names.push_back(one["name"]);
    return names;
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

TEST_F(Tracking, EveryFileIsJudgedOnItsOwnMachine) {
  const Json other = {{"cpu_model", "other"}, {"num_cpus", 8}};
  for (; commit_ < 12; ++commit_)
    RecordFiles(WriteBoth({{"a", 100}}, {{"b", 10}, {"c", 10}}) + " " +
                Write("far.json", {{"d", 10}}, other));
  Succeed("check far.json " + WriteBoth({{"a", 100}}, {{"b", 10}, {"c", 10}}));
  EXPECT_THAT(Regressions(Succeed("check " + WriteBoth({{"a", 100}}, {{"b", 100}}), 1)),
              ElementsAre("c", "b"));
  EXPECT_THAT(Regressions(Succeed("check one.json " + Write("far.json", {{"d", 100}}, other), 1)),
              ElementsAre("d"));
  Succeed("check one.json " + Write("far.json", {{"d", 100}}, {{"num_cpus", 16}}), 3);
}

TEST_F(Tracking, TwoProgramsBenchmarksOfOneNameStayApart) {
  for (; commit_ < 12; ++commit_) {
    WriteBoth({{"x", 1000}, {"a", 1}}, {{"x", 10}, {"b", 1}});
    RecordFiles("one.json");
    RecordFiles("two.json");
  }
  EXPECT_EQ(Succeed("history 'x*'")["benchmarks"].size(), 2);
  const std::string slower = "check " + WriteBoth({{"x", 1000}, {"a", 1}}, {{"x", 20}, {"b", 1}});
  EXPECT_THAT(Regressions(Succeed("check two.json", 1)), ElementsAre("x #two"));
  Succeed(slower + " --threshold x=200%");
  ForgetContexts();
  EXPECT_THAT(Regressions(Succeed(slower, 1)), ElementsAre("x #two"));
}

TEST_F(Tracking, ARenamedProgramKeepsItsHistory) {
  for (; commit_ < 12; ++commit_)
    RecordFiles(Write("a.json", {{"x", 100}}, {{"executable", fmt::format("b{}", commit_)}}));
  EXPECT_THAT(Regressions(Succeed("check " + Write("a.json", {{"x", 200}}, {{"executable", "new"}}), 1)),
              ElementsAre("x"));
}

TEST_F(Tracking, ManyProgramsDoNotCrowdEachOtherOutOfTheBaseline) {
  for (; commit_ < 8; ++commit_) {
    std::string files;
    for (int i = 0; i < 110; ++i)
      files += Write(fmt::format("{}.json", i), {{std::to_string(i), 100}}, Json::object()) + " ";
    RecordFiles(files);
  }
  Check({{"7", 200}}, 1);
}

TEST_F(Tracking, BenchmarksOfOneNameInOneProgramStayApart) {
  for (const char* key : {"family_index", "repetition_index"}) {
    for (const auto& [name, last] : {std::pair("base.json", 1000), {"head.json", 9000}}) {
      Json rows;
      for (const int time : {10, 20, last})
        rows.push_back({{"name", "x"}, {"real_time", time}, {key, key[0] == 'f' ? rows.size() : 0}});
      folder_.Write(name, Json{{"benchmarks", rows}}.dump());
    }
    EXPECT_THAT(Regressions(Succeed("compare base.json head.json", 1)), ElementsAre("x #3")) << key;
  }
  EXPECT_EQ(BenchmarkFilter({"x #3"}), "^(x|x #3)(/manual_time)?$");
}

TEST_F(Tracking, EveryProgramOfACommandIsCompared) {
  Write("fast.json", {{"a", 10}}, Json::object());
  Write("slow.json", {{"a", 90}}, Json::object());
  Write("same.json", {{"a", 500}, {"b", 10}}, Json::object());
  for (const char* script :
       {R"(cat $1 > "$BENCHMARK_OUT"; cat same.json > "$BENCHMARK_OUT")",
        R"(cat $1; echo noise; cat same.json)", R"(tee "$BENCHMARK_OUT" < $1; echo; cat same.json)",
        R"(cat $1 > "$BENCHMARK_OUT"; cp same.json t; mv t "$BENCHMARK_OUT")"}) {
    folder_.Write("run.sh", script);
    const Json report = Succeed("compare --run 'sh run.sh fast.json' 'sh run.sh slow.json'", 1);
    EXPECT_THAT(Regressions(report), ElementsAre("a")) << script;
    EXPECT_EQ(report["benchmarks"].size(), 3) << script;
  }
}

TEST_F(Tracking, ANewVersionOfTheLibraryIsNoChangeOfSpeed) {
  const auto write = [&](const std::string& name, const char* version, double time) {
    return Write(name, {{"x/threads:4", time}, {"y", 10}},
                 version != nullptr ? Json{{"library_version", version}} : Json::object());
  };
  for (const char* early : {"v1.8.5", static_cast<const char*>(nullptr)}) {
    const Json report =
        Succeed("compare " + write("a.json", early, 25) + " " + write("b.json", "v1.9.0", 100));
    EXPECT_EQ(report["summary"], "2 unchanged");
  }
  Succeed("compare " + write("a.json", "v1.10.1-3-gabc", 100) + " " + write("b.json", "v1.8.5", 100), 1);

  for (; commit_ < 12; ++commit_) RecordFiles(write("a.json", "v1.8.5", 25));
  EXPECT_EQ(Succeed("check " + write("b.json", "v1.9.4", 100))["summary"], "2 unchanged");
  ForgetContexts();
  EXPECT_THAT(Succeed("check b.json", 1)["regressions"][0]["note"], HasSubstr("older than 1.9.0"));
  for (; commit_ < 18; ++commit_)
    RecordFiles(commit_ < 13 ? write("a.json", "v1.8.5", 25) : write("a.json", "v1.9.4", 100));
  EXPECT_THAT(Succeed("history 'x*'")["benchmarks"][0]["changes"], testing::IsEmpty());
  Succeed("check b.json");
  Succeed("check " + write("b.json", "v1.8.5", 100), 1);
}

TEST_F(Tracking, OnlyHonesOwnKernelsCalibrate) {
  Record({{"a", 100}, {"calibration/8", 100}}, 12);
  Check({{"a", 100}, {"calibration/8", 200}}, 1);
}

TEST_F(Tracking, JUnitHoldsOnlyWhatXmlCan) {
  Record({{"a\uFFFE\uFFFF\x01", 100}}, 1);
  Succeed("accept '*' --next --reason \xFF");
  Succeed("check old.json --junit out.xml");
  EXPECT_THAT(ReadFile(folder_ / "out.xml"),
              testing::AllOf(HasSubstr("\"a\uFFFD\uFFFD \""), HasSubstr(" \uFFFD<")));
}

TEST_F(Tracking, AResultFileThatCannotBeWrittenIsAnError) {
  const std::string bench =
      "bench transpose M=4 N=4 --benchmark_filter=transpose --benchmark_min_time=0.001 ";
  EXPECT_THAT(Refusal(bench + "--benchmark_out=/dev/full"), HasSubstr("/dev/full"));
  EXPECT_THAT(Refusal(bench + "--benchmark_out=absent/run.json"), HasSubstr("absent/run.json"));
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
      {"name": "NaN", "run_type": "iteration", "real_time": 0.003, "time_unit": "ms", "real_time": 5.0, "skipped": 1.0},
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
