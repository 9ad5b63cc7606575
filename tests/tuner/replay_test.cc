#include "tuner/search/replay.h"

#include <fmt/format.h>
#include <zlib.h>

#include <nlohmann/json.hpp>
#include <set>

#include "tests/fixtures/expect.h"
#include "tests/fixtures/scratch.h"
#include "tuner/strategies/strategy.h"

namespace hone {
namespace {

// x + y is even; the time is least at x = 7, and y = 0 fails.
std::string Cache(const std::string& ending) {
  std::string text = R"({"tune_params_keys": ["x", "y", "mode"], "tune_params": {"x": [0]}, "cache": {)";
  for (int x = 0; x < 12; ++x) {
    for (int y = x % 2; y < 8; y += 2) {
      const std::string time =
          y == 0 ? (x == 0 ? "NaN" : R"("RuntimeFailedConfig")") : std::to_string(1 + std::abs(x - 7) + y);
      text += fmt::format(R"({}"{},{}": {{"x": {}, "y": {}, "mode": "NaN", "time": {}, "times": [1]}})",
                          x + y == 0 ? "\n" : ",\n", x, y, x, y, time);
    }
  }
  return text + ending;
}

TEST(RecordedSearch, ReadsWholeGzippedAndInterruptedCaches) {
  const Scratch folder;
  gzFile zipped = gzopen((folder / "zipped.json.gz").c_str(), "wb");
  gzputs(zipped, Cache("}}").c_str());
  gzclose(zipped);
  for (const std::string& path : {folder.Write("whole.json", Cache("}}\n")), folder / "zipped.json.gz",
                                  folder.Write("open.json", Cache(",\n")),
                                  folder.Write("cut.json", Cache(R"(, "12,0": {"x": 12, "y)"))}) {
    const RecordedSearch recording = ReadRecording(path);
    ASSERT_EQ(recording.entries.size(), 48) << path;
    EXPECT_EQ(recording.parameters[0].values[10], "10");
    EXPECT_THAT(recording.parameters[2].values, testing::ElementsAre(R"("NaN")"));
    EXPECT_EQ(recording.entries[0].time_ns, std::nullopt);
    EXPECT_EQ(recording.entries[1].time_ns, 10e6);
  }
}

TEST(RecordedSearch, ReadsT4AndRefusesWhatIsNeither) {
  const Scratch folder;
  const std::string t4 = R"({"metadata": {"timeunit": "microseconds"}, "results": [
      {"configuration": {"x": 2}, "invalidity": "correct", "measurements": [{"name": "time", "value": 3}]},
      {"configuration": {"x": 1}, "invalidity": "runtime", "measurements": [{"name": "time", "value": 1, "unit": "miliseconds"}]}]})";
  const RecordedSearch recording = ReadRecording(folder.Write("t4.json", t4));
  EXPECT_EQ(recording.entries.at(0).time_ns, std::nullopt);
  EXPECT_EQ(recording.entries.at(1).time_ns, 3000);
  const auto error = [&](const std::string& text) {
    return ErrorOf([&] { ReadRecording(folder.Write("bad.json", text)); });
  };
  EXPECT_THAT(error("{}"), HasSubstr("holds no results"));
  EXPECT_THAT(error(t4.substr(0, t4.size() - 5)), HasSubstr("unexpected end of input"));
  EXPECT_THAT(error(Cache(", oops}}")), HasSubstr("parse error at line 49"));
}

// The two points x = 10 and x = 9, as KTT writes them, with these fields.
std::string T4(const std::string& of_ten, const std::string& of_nine,
               const std::string& unit = "Microseconds") {
  return fmt::format(
      R"({{"results": [{{"configuration": {{"x": "10"}}, {}}}, {{"configuration": {{"x": "9"}}, {}}}],
                         "metadata": {{"timeunit": "{}"}}}})",
      of_ten, of_nine, unit);
}

std::string Measured(double time, const std::string& objective = "time", double value = 0) {
  return fmt::format(R"("objectives": ["{0}"], "measurements": [{{"name": "time", "value": {1}, "unit": ""}},
                                                                {{"name": "{0}", "value": {2}, "unit": ""}}])",
                     objective, time, value);
}

TEST(RecordedSearch, TimesMeanWhatTheirWritersMeant) {
  const Scratch folder;
  using Times = std::vector<std::optional<double>>;
  for (
      const auto& [text, expected] : std::vector<std::pair<std::string, Times>>{
          {T4(Measured(5), Measured(7)), {7e3, 5e3}},
          {T4(Measured(5), Measured(7), ""), {7e6, 5e6}},
          {T4(Measured(5, "GFLOP/s", 70), Measured(7, "GFLOP/s", 50)), {7e3, 5e3}},
          {T4(R"("times": {"runtimes": [1, 3]})", R"("measurements": [{"name": "time", "value": [4, 6]}])"),
           {5e3, 2e3}},
          {T4(Measured(5) + R"(, "correctness": false)", Measured(7)), {7e3, std::nullopt}},
          {R"({"cache": {"9": {"x": 9, "time": 2}, "10": {"x": 10, "time": 1, "__error__": "RuntimeFailedConfig"}},
                "tune_params_keys": ["x"]})",
           {2e6, std::nullopt}}}) {
    const RecordedSearch recording = ReadRecording(folder.Write("r.json", text));
    EXPECT_THAT(recording.parameters[0].values, testing::ElementsAre("9", "10")) << text;
    EXPECT_EQ((Times{recording.entries.at(0).time_ns, recording.entries.at(1).time_ns}), expected) << text;
  }
}

TEST(RecordedSearch, AnObjectiveThatIsNotTimeIsRefusedByName) {
  const Scratch folder;
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {T4(Measured(5, "energy", 7), Measured(7, "energy", 5)), "objective is 'energy'"},
           {T4(Measured(5, "GB/s", 1), Measured(7, "GB/s", 2)), "objective is 'GB/s'"},
           {T4(R"("objectives": ["time", "energy"])", Measured(7)), "several objectives"},
           {T4(R"("invalidity": "correct")", Measured(7)), "has no time"},
           {T4(R"("invalidity": "odd")", Measured(7)), "unknown invalidity 'odd'"},
           {T4(Measured(5), Measured(7), "cycles"), "unknown unit of time 'cycles'"},
           {Cache(R"(}, "objective": "energy"})"), "objective is 'energy'"}})
    EXPECT_THAT(ErrorOf([&] { ReadRecording(folder.Write("r.json", text)); }), HasSubstr(message));
}

TEST(Replay, EveryStrategyVisitsEachRecordedPointOnceAndRepeatsItself) {
  const Scratch folder;
  const RecordedSearch recording = ReadRecording(folder.Write("a.json", Cache("}}")));
  for (const std::string& strategy : StrategyNames()) {
    const std::vector<size_t> visited = Replay(recording, strategy, 3, 1000);
    EXPECT_EQ(visited.size(), 48) << strategy;
    EXPECT_EQ(std::set(visited.begin(), visited.end()).size(), 48) << strategy;
    EXPECT_EQ(Replay(recording, strategy, 3, 1000), visited) << strategy;
  }
  const auto runs =
      nlohmann::json::parse(RunHone(folder, "replay a.json --seeds 2 --trials 5 --json").out)["runs"];
  EXPECT_EQ(runs[1]["seed"], 1);
  EXPECT_EQ(runs[1]["visited"].size(), 5);
  EXPECT_EQ(runs[1]["visited"][0]["mode"], "NaN");
}

}  // namespace
}  // namespace hone
