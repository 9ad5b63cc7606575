// The hone program, as a user runs it.
#include <sys/resource.h>

#include <nlohmann/json.hpp>
#include <set>

#include "results/npy.h"
#include "results/sqlite.h"
#include "runtime/fill.h"
#include "search_spaces/suite.h"
#include "tests/fixtures/commands.h"
#include "tuner/measure/clock.h"

namespace hone {
namespace {

using Cli = CommandTest;

TEST_F(Cli, A11_TheMainJobRunsTheVeryCodeThatWasTimed) {
  const std::string workload = "linear M=20 N=33 K=17";
  const Json tuned = Succeed("tune " + workload + " --trials 24")["results"][0];
  EXPECT_EQ(tuned["trials"], 24);
  EXPECT_EQ(tuned["failed"], 0);
  EXPECT_GT(tuned["best_ns"], 0);
  EXPECT_GT(tuned["share_of_peak"], 0);
  EXPECT_EQ(Query("SELECT count(DISTINCT object_hash) FROM trials"), 24);
  EXPECT_EQ(Succeed("lookup linear K=17 N=33 M=20")["schedule"], tuned["schedule"]);
  EXPECT_EQ(Succeed("lookup linear K=17 N=33 M=21")["match"], "nearest");

  const Program program = ParseWorkload(workload).program;
  const std::vector<float> twos(1000, 2);
  for (const int id : {0, 1, 2})
    WriteNpy(folder_ / (program.tensors[id].name + ".npy"), program.tensors[id],
             reinterpret_cast<const char*>(twos.data()));
  const Json ran = Succeed("run " + workload + " --in x=x.npy w=w.npy --in bias=bias.npy --out y=y.npy");
  EXPECT_EQ(ran["match"], "exact");
  EXPECT_EQ(ran["object_hash"], Succeed("db list")["entries"][0]["object_hash"]);
  std::vector<float> y(program.tensors[3].Elements());
  ReadNpy(folder_ / "y.npy", program.tensors[3], reinterpret_cast<char*>(y.data()));
  EXPECT_THAT(y, testing::Each(70));
}

TEST_F(Cli, ASecondTuneTriesNewCandidatesAndAFinishedJobDoesNothing) {
  const std::string command = "tune matmul M=24 N=40 K=8 --trials 6";
  Succeed(command);
  EXPECT_EQ(Succeed(command + " --job nightly")["results"][0]["trials"], 6);
  const Json again = Succeed(command + " --job nightly")["results"][0];
  EXPECT_EQ(again["trials"], 0);
  EXPECT_EQ(again["status"], "kept");
  EXPECT_EQ(Query("SELECT count(DISTINCT object_hash) FROM trials"), 12);
  EXPECT_EQ(Query("SELECT count(*) FROM champions"), 2);

  sql::Connection(folder_ / "hone.db", sql::Access::kWrite, 0)
      .Script("INSERT INTO jobs VALUES ('spent', 3600, 0)");
  EXPECT_EQ(Succeed(command + " --job spent --budget 1h")["results"][0]["trials"], 0);
}

TEST_F(Cli, WithNoDatabaseReadingCommandsUseDefaultsAndSaySo) {
  EXPECT_THAT(RunHone(folder_, "lookup softmax M=4 N=40").err, HasSubstr("the default schedule is used"));
  EXPECT_THAT(RunHone(folder_, "show 'softmax M=40 N=40'").out, HasSubstr("for m."));
  EXPECT_THAT(RunHone(folder_, "show softmax M=4 N=40 --as llvm").out, HasSubstr("define void @hone_entry"));
  EXPECT_THAT(RunHone(folder_, "show softmax M=4 N=40 --as asm").out, HasSubstr("hone_entry:"));
  EXPECT_EQ(Succeed("space transpose M=4 N=4")["exact"], true);
  EXPECT_THAT(RunHone(folder_, "tune --help").out, HasSubstr("--budget"));
  EXPECT_TRUE(folder_.Names().empty());
}

TEST_F(Cli, BadInputGetsOneMessageExitTwoAndWritesNothing) {
  folder_.Write("bad.hone", "kernel k(x: f32[N]) -> (y: f32[N]) {\n  y[i] = x[i + 1]\n}");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"tune bad.hone N=4", "bad.hone:2:14: this subscript can leave 'x'"},
      {"tune matmul M=4 N=4", "needs a value for K"},
      {"tune matmul M=4 N=4 K=4 --budget soon", "--budget soon: expected a positive time"},
      {"tune matmul M=4 N=4 K=4 --trials 0", "--trials 0: expected a whole number"},
      {"tune matmul M=4 N=4 K=4 --strategy luck", "luck"},
      {"tune matmul M=4 N=4 K=4 --target tpu", "unknown target 'tpu'"},
      {"tune matmul M=4 N=4 K=4 --db no/such/folder.db", "No such file or directory"},
      {"tune missing.suite", "cannot read missing.suite"},
      {"run transpose M=2 N=2 --out y=y.npy", "add --in x=x.npy"},
      {"run transpose M=2 N=2 --in x=bad.hone --out y=y.npy", "bad.hone is not a .npy file"},
      {"run transpose M=2 N=2 --in z=z.npy", "the kernel's inputs are x"},
      {"show transpose M=2 N=2 --as ptx", "PTX is code for a GPU"},
      {"db ban transpose M=2 N=2 --schedule ''", "--schedule: its value is empty"},
      {"lookup transpose M=+-2 N=2", "M=+-2: a size is a whole number"},
      {"db list", "hone.db does not exist"},
      {"polish", "polish"},
  };
  for (const auto& [arguments, message] : cases) {
    const Exit exit = RunHone(folder_, arguments);
    EXPECT_EQ(exit.code, 2) << arguments;
    EXPECT_THAT(exit.err, HasSubstr(message));
    EXPECT_EQ(exit.out, "");
  }
  EXPECT_THAT(folder_.Names(), testing::ElementsAre("bad.hone"));
}

TEST_F(Cli, AKernelsOwnWeightIsNotTakenForTheSuites) {
  const std::string file = folder_.Write("k.hone", R"(
    kernel scaled<weight = 0.5>(x: f32[N]) -> (y: f32[N]) { y[i] = weight * x[i] }
    kernel sized(x: f32[weight]) -> (y: f32[weight]) { y[i] = x[i] }
    kernel other(weight: f32[N]) -> (y: f32[N]) { y[i] = weight[i] })");
  const Suite suite = ReadSuites({folder_.Write(
      "a.suite",
      "k.hone:scaled N=8 weight=0.25,2 @weight=3\nk.hone:sized weight=4\nk.hone:other N=8 weight=5")});
  std::vector<std::string> lines;
  for (const SuiteEntry& entry : suite)
    lines.push_back(fmt::format("{} x{:.0f}", entry.workload.spec.text.substr(file.size()), entry.weight));
  EXPECT_THAT(lines, testing::ElementsAre(":scaled N=8 weight=0.25 x3", ":scaled N=8 weight=2 x3",
                                          ":sized weight=4 x1", ":other N=8 x5"));
}

TEST_F(Cli, AProblemsOwnWeightIsFoundUnderKeysOfAnyLetterCase) {
  folder_.Write("k.c", "");
  const std::string file = folder_.Write("p.json", R"({
    "configurationspace": {"tuningparameters": [{"name": "weight", "type": "int", "values": [1, 2]}]},
    "KernelSpecification": {"Language": "C", "KernelName": "k", "KernelFile": "k.c"}})");
  const Suite suite = ExpandWorkloads({file, "weight=2"});
  EXPECT_EQ(suite.at(0).weight, 1);
  EXPECT_THAT(suite.at(0).workload.spec.text, testing::EndsWith(" weight=2"));
}

TEST_F(Cli, TheShellsWordsKeepTheirMeaning) {
  folder_.Write("k.c", "");
  folder_.Write("p.json", R"({
    "ConfigurationSpace": {"TuningParameters": [{"Name": "T", "Type": "string", "Values": ["int"]}]},
    "KernelSpecification": {"Language": "C", "KernelName": "k", "KernelFile": "k.c"}})");
  EXPECT_EQ(Succeed("lookup p.json 'T=unsigned int'")["schedule"]["T"], "unsigned int");
  const Exit listed =
      Child({HONE_PROGRAM, "export", "transpose", "M=1,", "2,", "3", "N", "=", "2", "-o", "out", "--json"},
            folder_.path())
          .Wait();
  EXPECT_EQ(Json::parse(listed.out)["kernels"].size(), 3);
}

TEST(Fill, AGeneratedValueThatDoesNotFitIsRefused) {
  const auto generate = [](ScalarType type, const std::string& formula) {
    const std::vector<python::Variable> index = {{"i", {}}};
    const Fill fill{.kind = Fill::Kind::kGenerator, .generator = python::Formula(formula, {index})};
    return ErrorOf([&] { MakeFilled({.name = "x", .type = type, .shape = {4}}, fill, 0); });
  };
  EXPECT_EQ(generate(ScalarType::kU8, "i * 85.0"), "no error");
  EXPECT_THAT(generate(ScalarType::kU8, "i * 100.0"), HasSubstr("300 does not fit in uint8"));
  EXPECT_THAT(generate(ScalarType::kF16, "i * 30000"), HasSubstr("90000 does not fit in float16"));
}

TEST_F(Cli, AScalarThatDoesNotFitItsTypeIsRefused) {
  folder_.Write("k.hone", "kernel k<T = f32>(s: T) -> (y: f64[1]) { y[i] = s }");
  const auto run = [](const std::string& type, const std::string& value) {
    return fmt::format("run k.hone T={} --in s={} --out y=y.npy", type, value);
  };
  const std::vector<std::pair<std::string, std::string>> misfits = {
      {"u8", "-1"},          {"u8", "256"},   {"u8", "2.5"},  {"i8", "128"},
      {"i32", "2147483648"}, {"i32", "1e30"}, {"f16", "7e4"}, {"f32", "-1e39"}};
  for (const auto& [type, value] : misfits) EXPECT_THAT(Refusal(run(type, value)), HasSubstr(" in " + type));
  const std::vector<std::pair<std::string, double>> fits = {{"u8", 255}, {"i8", -128}, {"f16", 65504}};
  for (const auto& [type, value] : fits) {
    Succeed(run(type, fmt::format("{}", value)));
    double result = 0;
    ReadNpy(folder_ / "y.npy", {.type = ScalarType::kF64, .shape = {1}}, reinterpret_cast<char*>(&result));
    EXPECT_EQ(result, value);
  }
  const float largest = std::numeric_limits<float>::max();
  WriteNpy(folder_ / "s.npy", {.type = ScalarType::kF32}, reinterpret_cast<const char*>(&largest));
  EXPECT_THAT(Refusal(run("bf16", "s.npy")), HasSubstr("does not fit"));
}

TEST_F(Cli, AWorkloadThatCannotBeTunedFailsAfterTheRestFinish) {
  folder_.Write("a.suite", "transpose M=500000 N=500000\ntranspose M=8 N=8");
  const Exit exit = RunHone(folder_, "tune a.suite --trials 2 --json");
  EXPECT_EQ(exit.code, 2);
  EXPECT_THAT(exit.err, HasSubstr("GiB of memory"));
  const Json results = Json::parse(exit.out)["results"];
  EXPECT_EQ(results[0]["status"], "failed");
  EXPECT_GT(results[1]["best_ns"], 0);
}

TEST_F(Cli, A10_TheCommandThatRepeatsAFailureRepeatsIt) {
  const Exit first = RunHone(folder_, R"(tune transpose M=4 N=4 --schedule '{"version":1,"stages":[]}')");
  EXPECT_EQ(first.code, 2);
  const std::string marker = "Repeat it with: hone ";
  const Exit second = RunHone(folder_, first.err.substr(first.err.find(marker) + marker.size()));
  EXPECT_THAT(second.err, HasSubstr("rejected: the schedule is not legal"));
}

// Too little for 20 workloads, with 3 s to spare.
TEST_F(Cli, B7_TheBudgetIsKeptAndUnreachedWorkloadsGoFirstNextTime) {
  folder_.Write("a.suite", "matmul M=50,51,52,53,54 N=60,61,62,63 K=70");
  const auto reached = [&] {
    const double start = Now();
    const Exit exit = RunHone(folder_, "tune a.suite --budget 3s --json");
    EXPECT_LT(Now() - start, 6);
    EXPECT_EQ(exit.code, 3);
    std::set<std::string> workloads;
    const Json results = Json::parse(exit.out)["results"];
    EXPECT_EQ(results.size(), 20);
    for (const Json& result : results) {
      if (result["status"] == "not_reached") continue;
      EXPECT_GT(result["best_ns"], 0);
      workloads.insert(result["workload"].get<std::string>());
    }
    return workloads;
  };
  const std::set<std::string> first = reached();
  EXPECT_FALSE(first.empty());
  for (const std::string& workload : reached()) EXPECT_FALSE(first.contains(workload)) << workload;
}

TEST_F(Cli, B8_AFullDiskGivesExitTwoAndAValidDatabase) {
  Succeed("tune matmul M=24 N=40 K=8 --trials 4");
  const rlim_t room = std::filesystem::file_size(folder_ / "hone.db") + 8192;
  const auto fill_disk = [&] {
    const rlimit limit{room, room};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  const Exit exit =
      Child(HoneCommand("tune matmul M=24 N=40 K=64 --trials 500"), folder_.path(), fill_disk).Wait();
  EXPECT_EQ(exit.code, 2);
  EXPECT_THAT(exit.err, HasSubstr("database hone.db: disk I/O error"));
  EXPECT_EQ(Query("SELECT count(*) FROM pragma_integrity_check WHERE integrity_check = 'ok'"), 1);
  EXPECT_EQ(Succeed("lookup matmul M=24 N=40 K=8")["match"], "exact");
}

TEST_F(Cli, EmptyAndScalarWorkloadsAndTheEmulatorTune) {
  for (const char* workload :
       {"matmul M=0 N=4 K=4", "matmul M=1 N=1 K=1", "linear M=20 N=24 K=40 T=bf16 --target emulator"}) {
    const Json result = Succeed(fmt::format("tune {} --trials 4", workload))["results"][0];
    EXPECT_EQ(result["failed"], 0) << workload;
    EXPECT_EQ(Succeed(fmt::format("lookup {}", workload))["match"], "exact");
  }
  EXPECT_THAT(RunHone(folder_, "show transpose M=8 N=8 --as ptx --target emulator").out,
              HasSubstr(".entry hone_kernel_0"));
}

TEST_F(Cli, B3_ColdTuningIsItsOwnEntry) {
  Succeed("tune transpose M=32 N=32 --trials 3 --target cpu,cache=cold");
  EXPECT_THAT(Succeed("db list")["entries"][0]["target"].get<std::string>(), HasSubstr("cache=cold"));
  EXPECT_NE(Succeed("lookup transpose M=32 N=32")["match"], "exact");
  EXPECT_EQ(Succeed("db list --target cpu,cache=cold")["entries"].size(), 1);
  EXPECT_EQ(Succeed("db list --target cpu")["entries"].size(), 0);
}

TEST_F(Cli, DoctorTellsWhatIsMissingFromWhatIsBroken) {
  const auto state = [&](const Json& report, const std::string& part) {
    for (const Json& check : report["checks"]) {
      if (check["part"] == part) return check["state"];
    }
    return Json();
  };
  const Json report = Succeed("doctor");
  EXPECT_EQ(state(report, "timer"), "ok");
  EXPECT_EQ(state(report, "database"), "missing");
  folder_.Write("hone.db", std::string(5000, 'x'));
  EXPECT_EQ(state(Succeed("doctor", 2), "database"), "failed");
}

TEST_F(Cli, CompletionOffersCommandsKernelsOptionsAndTheirValues) {
  EXPECT_EQ(RunHone(folder_, "complete db pu").out, "publish\n");
  EXPECT_EQ(RunHone(folder_, "complete show soft").out, "softmax\n");
  EXPECT_EQ(RunHone(folder_, "complete tune matmul --strategy g").out, "guided\ngenetic\n");
}

}  // namespace
}  // namespace hone
