#include <random>

#include "hone/search.hpp"
#include "search_spaces/problem/t1.h"
#include "search_spaces/text.h"
#include "search_spaces/workload.h"
#include "tests/fixtures/problems.h"

namespace hone {
namespace {

using ProblemFile = CommandTest;

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

TEST_F(ProblemFile, PublishedFilesHaveTheirKnownNumbersOfPoints) {
  const std::string data = HONE_SOURCE_FOLDER "/../shared/data/t1/";
  if (!std::filesystem::exists(data)) GTEST_SKIP() << data << " is absent";
  for (const auto& [name, points] :
       {std::pair("convolution_milo", 4362), {"gemm_milo", 116928}, {"pnpoly", 4092}}) {
    const Json space = Succeed("space " + data + name + ".json");
    EXPECT_EQ(space["size"], points);
    EXPECT_EQ(space["exact"], true);
  }
  EXPECT_THAT(Refusal("tune " + data + "gemm_milo.json"), HasSubstr("cannot compile OpenCL"));
}

TEST(Grid, CountsAndWalksAgreeWithBruteForce) {
  std::mt19937_64 random(4);
  for (int round = 0; round < 60; ++round) {
    Grid grid{.schedule = [](const Positions& /*positions*/) { return "point"; }};
    for (const char* name : {"a", "b", "c", "d"})
      grid.dimensions.push_back({name, {1, 2, 4}, static_cast<int>(random() % 3)});
    for (uint64_t count = random() % 4; count > 0; --count) {
      const int first = static_cast<int>(random() % 3);
      const int second = first + 1 + static_cast<int>(random() % (3 - first));
      grid.constraints.push_back({"rule", {first, second}, [=, allowed = random()](const Positions& at) {
                                    return (allowed >> (3 * at[first] + at[second]) & 1) != 0;
                                  }});
    }
    int valid = 0;
    for (int i = 0; i < 81; ++i)
      valid += std::ranges::all_of(
                   grid.constraints,
                   [&](const auto& rule) { return rule.holds({i % 3, i / 3 % 3, i / 9 % 3, i / 27}); })
                   ? 1
                   : 0;
    GridSpace space(grid);
    EXPECT_EQ(space.Size().points, valid);
    if (valid == 0) {
      EXPECT_THAT(ErrorOf([&] { space.Preferred(); }), HasSubstr("no valid point"));
    } else {
      EXPECT_EQ(space.Space::Size().points, valid);
      EXPECT_TRUE(Realize(space, ChoosePreferred));
    }
  }
}

TEST_F(ProblemFile, AsPeopleSaveItItIsTheSameWorkload) {
  const std::string problem = ReadFile(OwnExample("matmul.json"));
  const std::string source = ReadFile(OwnExample("matmul.c"));
  const auto id = [&](const std::string& json, const std::string& c, const std::string& settings = "") {
    folder_.Write("matmul.c", c);
    return ParseWorkload(folder_.Write("P.JSON", json) + settings).id;
  };
  const std::string clean = ParseWorkload(OwnExample("matmul.json")).id;
  EXPECT_EQ(id("\xEF\xBB\xBF" + Replaced(problem, "\n", "\r\n\r\n"),
               "\xEF\xBB\xBF" + Replaced(source, "\n", "\r\n")),
            clean);
  EXPECT_EQ(
      id(Replaced(Replaced(Replaced(problem, "ReadOnly", "readonly"), "Values", "VALUES"), " <= ", "<="),
         source),
      clean);
  EXPECT_EQ(id(problem, source, " N = 256"), clean);
  EXPECT_NE(id(problem, source, " N=128"), clean);

  const auto refusal = [&](const std::string& from, const std::string& to) {
    return ErrorOf([&] { id(Replaced(problem, from, to), source); });
  };
  EXPECT_THAT(refusal("Conditions", "Condition"), HasSubstr("did you mean 'Conditions'"));
  EXPECT_THAT(refusal("ROWS *", "rows *"), HasSubstr("Conditions[0].Expression: in \"rows * COLUMNS <= "
                                                     "512\": unknown name 'rows'; did you mean 'ROWS'"));
  EXPECT_THAT(refusal("}\n    ]", "},\n    ]"), HasSubstr("not valid JSON: parse error at line"));
  EXPECT_THAT(refusal("N * N", "N * ROWS"), HasSubstr("write max(ROWS)"));
  EXPECT_THAT(refusal("\"Random\"", "\"Script\""), HasSubstr("runs no Script"));
  EXPECT_THAT(refusal("\"Matmul\"", "\"f; int g\""), HasSubstr("not a function's name"));
  EXPECT_THAT(refusal("\"C\"", "\"HIP\""), HasSubstr("cannot compile HIP"));
}

TEST_F(ProblemFile, B6_AHugeSpaceIsCountedAndAnEmptyOneNamesItsConstraint) {
  Json parameters = Json::array();
  for (const char* name : {"a", "b", "c", "d", "e", "f"})
    parameters.push_back({{"Name", name}, {"Type", "int"}, {"Values", "range(100)"}});
  const auto space = [&](const std::string& condition) {
    folder_.Write("p.json",
                  Json{{"ConfigurationSpace",
                        {{"TuningParameters", parameters}, {"Conditions", {{{"Expression", condition}}}}}}}
                      .dump());
    return RunHone(folder_, "space p.json");
  };
  EXPECT_THAT(space("a // f < 1000").out, HasSubstr(" 990000000000 valid points"));
  EXPECT_THAT(space("a + f > 500").err,
              HasSubstr("no valid point; the constraint broken most often is: a + f > 500"));
}

// A CUDA problem whose block_size_x is 32, with these fields.
Problem ProblemWith(const Scratch& folder, const std::string& fields, const std::string& beside = "") {
  folder.Write("k.cu", "");
  const std::string text = R"({"ConfigurationSpace": {"TuningParameters": [
      {"Name": "block_size_x", "Type": "int", "Values": "[32, 64]"}]},
      "KernelSpecification": {"Language": "CUDA", "KernelName": "k", "KernelFile": "k.cu", )" +
                           fields + "}" + beside + "}";
  return ReadProblem({folder / "p.json", text}, {});
}

TEST_F(ProblemFile, TheGridIsThatOfTheToolThatItIsWrittenFor) {
  const auto launch = [&](const std::string& fields) {
    const LaunchFormulas formulas = ProblemWith(folder_, fields).launch.value();
    const Configuration at = {int64_t{32}};
    return Repr(formulas.blocks[0].Evaluate(at)) + " of " + Repr(formulas.threads[0].Evaluate(at));
  };
  EXPECT_EQ(launch(R"("ProblemSize": [128], "GridDivX": [])"), "4 of 32");
  EXPECT_EQ(launch(R"("ProblemSize": [128], "LocalSize": {"X": "1", "Y": "1"})"), "4 of 32");
  EXPECT_EQ(launch(R"("ProblemSize": [128], "GridDivX": ["block_size_x / 5"])"), "22 of 32");
  EXPECT_EQ(launch(R"("GlobalSize": {"X": "128"}, "LocalSize": {"X": "8"})"), "128 of 8");
  EXPECT_EQ(launch(R"("GlobalSize": {"X": "128"}, "LocalSize": {"X": "8"}, "GlobalSizeType": "OpenCL")"),
            "16 of 8");
  EXPECT_THAT(ErrorOf([&] { launch(R"("ProblemSize": [128, 8], "LocalSize": {"Y": "4"})"); }),
              HasSubstr("LocalSize.Y: with ProblemSize the launch is Kernel Tuner's"));
}

TEST_F(ProblemFile, KttsFieldsAreFollowedOrRefused) {
  EXPECT_EQ(ProblemWith(folder_, R"("KernelTypeNames": ["float", "4"])").kernel, "k<float, 4>");
  const Problem problem = ProblemWith(
      folder_,
      R"("Arguments": [{"Type": "int32", "MemoryType": "Scalar", "FillType": "Random", "FillValue": 7}])",
      R"(, "Budget": [{"Type": "ConfigurationFraction", "BudgetValue": 0.5}, {"Type": "ConfigurationCount", "BudgetValue": 9}])");
  EXPECT_EQ(problem.arguments[0].fill.kind, Fill::Kind::kConstant);
  EXPECT_EQ(problem.budget_trials, 1);
  for (
      const auto& [fields, message] : std::map<std::string, std::string>{
          {R"("ReferenceData": {})", "ReferenceData: this is an early form"},
          {R"("CompilerOptions": ["-I"])", "CompilerOptions: -I needs a value"},
          {R"("Arguments": [{"Type": "float", "TypeSize": 16, "MemoryType": "Vector", "Size": 4, "FillType": "Generator", "DataSource": "i"}])",
           "TypeSize: an element of Type float has 4 bytes"}})
    EXPECT_THAT(ErrorOf([&] { ProblemWith(folder_, fields); }), HasSubstr(message));
}

TEST(SearchLibrary, FindsAMinimumAndNeverAsksForAnInvalidOrRepeatedPoint) {
  using search::Configuration;
  const std::vector<int64_t> values = {9, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15, 16};
  const std::vector<search::Parameter> parameters = {{"x", values}, {"y", values}, {"z", values}};
  std::set<Configuration> asked;
  const auto cost = [&](const Configuration& at) -> std::optional<double> {
    EXPECT_TRUE(asked.insert(at).second && at.at("x") <= at.at("y"));
    if (at.at("z") == 16) return std::nullopt;
    return 10 + std::pow(at.at("x") - 3, 2) + std::pow(at.at("y") - 12, 2) + std::pow(at.at("z") - 6, 2);
  };
  const search::Result result = search::Minimize(
      parameters, {{"x <= y", {"x", "y"}, [](const Configuration& at) { return at.at("x") <= at.at("y"); }}},
      cost, {.trials = 80});
  EXPECT_EQ(result.trials.size(), 80);
  EXPECT_EQ(result.trials[0].configuration.at("z"), 9);
  EXPECT_LE(result.best.value().cost, 11);
  EXPECT_THAT(ErrorOf([&] {
                search::Minimize(parameters, {{"never", {"z"}, [](const Configuration&) { return false; }}},
                                 cost);
              }),
              HasSubstr("never"));
}

}  // namespace
}  // namespace hone
