// What a command writes takes the place of nothing that it should not.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>

#include "results/database.h"
#include "results/files.h"
#include "results/npy.h"
#include "runtime/hardware.h"
#include "tests/fixtures/problems.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::EndsWith;
using testing::StartsWith;

class Outputs : public CommandTest {
 protected:
  Outputs() {
    folder_.Write("k.hone", kSource);
    folder_.Write("twin.hone", kSource);
    folder_.Write("a.suite", "k.hone N=2\ntwin.hone N=2\n");
    folder_.Write("shapes.suite", "2x3:3x4\n");
    folder_.Write("empty.json", "");
    folder_.Write(
        "run.json",
        R"({"benchmarks":[{"name":"BM_a","run_type":"iteration","real_time":10,"time_unit":"ns"}]})");
    const Workload workload = ParseWorkload(QuoteWord(folder_ / "k.hone") + " N=2");
    const std::array<float, 2> ones = {1, 1};
    WriteNpy(folder_ / "x.npy", workload.program.tensors[0], reinterpret_cast<const char*>(ones.data()));
    for (const char* name : {"hone.db", "base.db"})
      Database(folder_ / name, sql::Access::kWrite)
          .Crown({workload, HostTarget("cpu"), "a build"}, {.time_ns = 1});
  }

  std::map<std::string, std::string> Files() const {
    std::map<std::string, std::string> files;
    for (const std::string& name : folder_.Names()) files[name] = ReadFile(folder_ / name);
    return files;
  }

  Exit RunWith(const std::string& arguments, const FileDescriptor& file, int descriptor) {
    return Child(HoneCommand(arguments), folder_.path(),
                 [&] {
                   dup2(file.get(), descriptor);
                   fcntl(descriptor, F_SETFD, 0);
                 })
        .Wait();
  }

  static constexpr const char* kSource =
      "kernel k(x: f32[N]) -> (y: f32[N], z: f32[N]) {\n y[i] = x[i]\n z[i] = -x[i]\n}";
  const std::string run_ = "run k.hone N=2 --in x=x.npy --out ";
};

TEST_F(Outputs, NoneReplacesAnInputOrADatabaseByAnyName) {
  fs::create_symlink("k.hone", folder_ / "soft");
  fs::create_symlink("k.hone", folder_ / "kernels.h");
  fs::create_hard_link(folder_ / "x.npy", folder_ / "hard");
  fs::create_symlink("new", folder_ / "dangling");
  const auto before = Files();
  const std::string input = "an input of this command";
  const std::string database = "would overwrite a database";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"report a.suite -o ./a.suite", input},
      {"report a.suite -o twin.hone", input},
      {"trials k.hone N=2 --t4 soft", input},
      {"tune k.hone N=2 --t4 k.hone", input},
      {"bench a.suite --benchmark_out=a.suite", input},
      {"export k.hone N=2 -o .", input},
      {"extract shapes.suite -o shapes.suite", input},
      {"compare run.json run.json --junit run.json", input},
      {"check run.json --markdown run.json", input},
      {"compare --run 'cat run.json' 'cat run.json' --markdown run.json", input},
      {run_ + "y=hard", input},
      {"db load empty.json --db empty.json", input},
      {run_ + "y=hone.db", database},
      {run_ + "y=base.db --base base.db", database},
      {run_ + "y=base.db-journal", database},
      {"tune k.hone N=2 --db new --t4 dangling", database},
      {"db publish -o hone.db --force", database},
      {run_ + "y=new z=dangling", "two outputs"},
      {"compare run.json run.json --junit new --markdown ./new", "two outputs"},
      {"tune k.hone N=2 --t4 none/results.json", "No such file or directory"},
      {"tune k.hone N=2 --t4 .", "it is a folder"},
  };
  for (const auto& [arguments, message] : cases)
    EXPECT_THAT(Refusal(arguments), HasSubstr(message)) << arguments;
  EXPECT_TRUE(Files() == before);
}

using ProblemOutputs = ProblemTest;

TEST_F(ProblemOutputs, NoneReplacesAFileThatTheProblemNames) {
  folder_.Write("k.h", "");
  for (const char* name : {"x.bin", "y.bin"}) folder_.Write(name, "1234");
  Write(
      "#include \"k.h\"\nvoid kernel(float* y, float* x) { *y = *x; }", "[1]",
      {Vector("y", 1, "WriteOnly"),
       Vector("x", 1, "ReadOnly", {{"FillType", "BinaryRaw"}, {"DataSource", "x.bin"}})},
      {{"ReferenceArguments", {{{"TargetName", "y"}, {"FillType", "BinaryRaw"}, {"DataSource", "y.bin"}}}}});
  for (const std::string name : {"p.json", "k", "k.h", "x.bin", "y.bin"})
    EXPECT_THAT(Refusal("tune p.json --t4 " + name), HasSubstr("an input of this command"));
  EXPECT_THAT(Refusal("tune p.json --db k.h"), HasSubstr("an input of this command"));
}

TEST_F(Outputs, AnOpenFileIsAddedToAtItsPosition) {
  const std::vector<std::pair<std::string, int>> streams = {
      {"/dev/stdout", STDOUT_FILENO}, {"/dev/fd/9", 9}, {"log", STDOUT_FILENO}};
  for (const auto& [path, descriptor] : streams) {
    for (const std::string& command : {std::string("db dump -o "), std::string("report -o "), run_ + "y="}) {
      const FileDescriptor log(
          open((folder_ / "log").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
      ASSERT_EQ(write(log.get(), "earlier", 7), 7);
      EXPECT_EQ(RunWith(command + path, log, descriptor).code, 0) << command << path;
      ASSERT_EQ(write(log.get(), "later", 5), 5);
      EXPECT_THAT(ReadFile(folder_ / "log"),
                  AllOf(StartsWith("earlier"), EndsWith("later"), testing::SizeIs(testing::Gt(100))));
    }
  }
  EXPECT_TRUE(Json::accept(RunHone(folder_, "trials k.hone N=2 --t4 /dev/stdout").out));
}

TEST_F(Outputs, APipeIsWrittenToAndStaysAPipe) {
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  fs::create_symlink("pipe", folder_ / "link");
  const FileDescriptor pipe(open((folder_ / "pipe").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  EXPECT_EQ(RunHone(folder_, "db dump -o link").code, 0);
  std::string received(1 << 16, ' ');
  received.resize(std::max<ssize_t>(read(pipe.get(), received.data(), received.size()), 0));
  EXPECT_EQ(received, RunHone(folder_, "db dump").out);
  EXPECT_THAT(Refusal("db publish -o link"), HasSubstr("it is a pipe"));
  EXPECT_TRUE(fs::is_fifo(folder_ / "pipe") && fs::is_symlink(folder_ / "link"));
}

TEST_F(Outputs, AFailedWriteIsAnErrorAndLeavesTheOldFile) {
  folder_.Write("old", "old");
  const auto fill_disk = [] {
    const rlimit limit{100, 100};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  for (const std::string& command :
       {std::string("db dump -o old"), std::string("report -o old"), run_ + "y=old"})
    EXPECT_EQ(Child(HoneCommand(command), folder_.path(), fill_disk).Wait().code, 2) << command;
  EXPECT_EQ(ReadFile(folder_ / "old"), "old");

  for (const char* command : {"db dump", "db list", "--help", "--version", "complete db pu"})
    EXPECT_EQ(Child(HoneCommand(command), folder_.path(), [] { close(STDOUT_FILENO); }).Wait().code, 2)
        << command;
}

}  // namespace
}  // namespace hone
