// hone submit on a real Slurm, with two nodes on 127.0.0.1.
#include <netinet/in.h>
#include <sys/stat.h>

#include <csignal>
#include <list>

#include "results/files.h"
#include "search_spaces/text.h"
#include "search_spaces/workload.h"
#include "tests/fixtures/commands.h"
#include "tuner/cli/sbatch_options.h"

namespace hone {
namespace {

class Slurm : public CommandTest {
 protected:
  void SetUp() override {
    if (std::string_view(HONE_SLURMD).empty() || getuid() != 0)
      GTEST_SKIP() << "it needs Slurm, munge and root";
    const std::string home = cluster_.path();
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    const std::array<int, 3> ports = FreePorts();
    const std::string configuration =
        cluster_.Write("slurm.conf", fmt::format(R"(ClusterName=test
SlurmctldHost={1}(127.0.0.1)
SlurmctldPort={2}
SlurmUser=root
AuthInfo=socket={0}/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool-%n
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SchedulerType=sched/builtin
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=one NodeHostname={1} NodeAddr=127.0.0.1 Port={3}
NodeName=two NodeHostname={1} NodeAddr=127.0.0.1 Port={4}
PartitionName=warm Nodes=one,two
PartitionName=cold Nodes=one,two
PartitionName=short Nodes=one,two MaxTime=1:02:00 DefaultTime=1
)",
                                                 home, std::string(host.data(), strcspn(host.data(), ".")),
                                                 ports[0], ports[1], ports[2]));
    setenv("SLURM_CONF", configuration.c_str(), 1);
    chmod(home.c_str(), 0755);
    chmod(cluster_.Write("munge.key", std::string(64, 'k') + home).c_str(), 0600);
    const auto start = [&](std::vector<std::string> command) {
      command.insert(command.begin(), "/usr/bin/env");
      daemons_.emplace_front(command, home);
    };
    const std::filesystem::path programs = std::filesystem::path(HONE_SLURMD).parent_path();
    start({programs / "munged", "--foreground", "--force", "--socket=" + home + "/munge.socket",
           "--key-file=" + home + "/munge.key", "--pid-file=" + home + "/munge.pid",
           "--seed-file=" + home + "/munge.seed"});
    ASSERT_TRUE(Eventually([&] { return std::filesystem::exists(cluster_ / "munge.socket"); }));
    start({programs / "slurmctld", "-D"});
    for (const char* node : {"one", "two"}) start({HONE_SLURMD, "-D", "-N", node});
    ASSERT_TRUE(Eventually([&] {
      return Ask({"sinfo", "-h", "-p", "warm", "-t", "idle", "-o", "%D %t"}) == "2 idle\n";
    })) << Stop();
  }

  void TearDown() override {
    if (!daemons_.empty()) Ask({"scancel", "--name=hone"});
    Stop();
    unsetenv("SLURM_CONF");
  }

  // Returns the daemons' logs.
  std::string Stop() {
    std::string logs;
    for (; !daemons_.empty(); daemons_.pop_front()) {
      kill(daemons_.front().pid(), SIGTERM);
      logs += daemons_.front().Wait().err;
    }
    return logs;
  }

  static std::array<int, 3> FreePorts() {
    std::array<FileDescriptor, 3> sockets;
    std::array<int, 3> ports{};
    for (size_t i = 0; i < ports.size(); ++i) {
      sockets[i] = FileDescriptor(socket(AF_INET, SOCK_STREAM, 0));
      sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
      socklen_t size = sizeof address;
      CheckSystem(bind(sockets[i].get(), reinterpret_cast<sockaddr*>(&address), size), "find a port");
      getsockname(sockets[i].get(), reinterpret_cast<sockaddr*>(&address), &size);
      ports[i] = ntohs(address.sin_port);
    }
    return ports;
  }

  std::string Ask(std::vector<std::string> command) const {
    command.insert(command.begin(), "/usr/bin/env");
    return Child(command, cluster_.path()).Wait().out;
  }

  // The tuner that one of this cluster's tasks runs on the file, or 0.
  static pid_t TunerOf(const std::string& database) {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      if (entry.is_directory() &&
          ReadFile(entry.path() / "cmdline").ends_with(std::string("--db") + '\0' + database + '\0'))
        return std::stoi(entry.path().filename());
    }
    return 0;
  }

  // In the first shard of the run under "the runs", whose path it leaves in `shard_`.
  int64_t StoredTrials() {
    std::error_code ignored;
    for (const auto& run : std::filesystem::directory_iterator(folder_ / "the runs", ignored))
      shard_ = run.path() / "part0-0.db";
    int64_t count = 0;
    ErrorOf([&] { count = Query("SELECT count(*) FROM trials", shard_); });
    return count;
  }

  // A line for each job that has not ended, in order.
  std::string Queue(const std::string& format) const {
    return Ask({"squeue", "-h", "-S", "i", "-o", format});
  }

  std::string shard_;
  Scratch cluster_;
  std::list<Child> daemons_;
};

TEST_F(Slurm, ATaskKilledMidwayIsRequeuedAndThePublishedFileCoversTheSuite) {
  folder_.Write("my $(model).suite", "matmul M=24,48 N=40 K=32\nsoftmax M=16 N=64,96\n");
  Child submission(
      HoneCommand(
          "submit 'my $(model).suite' -p warm:cpu,threads=1 -p cold:cpu,threads=1,cache=cold --shards 2 "
          "--budget 3s --folder 'the runs' -o shipped.db --wait --json"),
      folder_.path());
  ASSERT_TRUE(Eventually([&] { return StoredTrials() > 0; })) << Stop();
  const pid_t tuner = TunerOf(shard_);
  ASSERT_GT(tuner, 0);
  kill(tuner, SIGKILL);
  const int64_t before = StoredTrials();

  const Exit exit = submission.Wait();
  const std::filesystem::path run = std::filesystem::path(shard_).parent_path();
  ASSERT_EQ(exit.code, 0) << exit.err << ReadFile(run / "publish.log") << ReadFile(run / "part0-0.log");
  const std::string job = Json::parse(exit.out)["tuning_jobs"][0];
  EXPECT_THAT(Ask({"scontrol", "show", "job", job + "_0"}), HasSubstr("Restarts=1"));
  EXPECT_GT(StoredTrials(), before);
  const Json coverage = Succeed("db coverage 'my $(model).suite' --db shipped.db")["hardware"];
  ASSERT_EQ(coverage.size(), 2);
  for (const Json& hardware : coverage) EXPECT_EQ(hardware["exact"].size(), 4);
}

TEST_F(Slurm, ACancelledTaskCrownsWhatItFoundAndIsNotRequeued) {
  folder_.Write("a.suite", "matmul M=96 N=96 K=96\n");
  const Json jobs =
      Succeed("submit a.suite -p warm:cpu,threads=1 --budget 10m --folder 'the runs' -o shipped.db");
  const std::string job = jobs["tuning_jobs"][0];
  ASSERT_TRUE(Eventually([&] { return StoredTrials() > 0; })) << Stop();
  Ask({"scancel", job});
  ASSERT_TRUE(Eventually([&] { return Queue("%i").empty(); })) << Stop();
  const std::filesystem::path run = std::filesystem::path(shard_).parent_path();
  EXPECT_THAT(ReadFile(run / "part0-0.log"), HasSubstr("interrupted"));
  EXPECT_THAT(Ask({"scontrol", "show", "job", job}), HasSubstr("Restarts=0"));
  EXPECT_EQ(Succeed("db list")["entries"].size(), 1) << ReadFile(run / "publish.log");
}

TEST_F(Slurm, JobsAskForTheirTimeAndKeepTheirOrderWhateverTheUserAdds) {
  folder_.Write("a.suite", "transpose M=2 N=2\n");
  const std::string gate =
      Split(Ask({"sbatch", "--parsable", "-H", "-p", "cold", "-J", "hone", "--wrap=true"}), '\n')[0];
  const auto submit = [&](const std::string& arguments) {
    std::vector<std::string> command = HoneCommand("submit a.suite --shards 2 --json " + arguments);
    command.insert(command.begin(),
                   {"/usr/bin/env", "SBATCH_ARRAY_INX=5-9", "SBATCH_WAIT=1", "SBATCH_TIMELIMIT=1",
                    "SBATCH_PARTITION=cold", "SCANCEL_PARTITION=cold"});
    return Child(command, folder_.path()).Wait();
  };

  for (const auto& [arguments, reason] : std::map<std::string, std::string>{
           {"-p warm -p typo --budget 1h -o shipped.db --sbatch=--hold", "the jobs before it are cancelled"},
           {"-p warm -p short --budget 2h -o shipped.db", "62 minutes that partition short allows"},
           {"-p warm --budget 1h -o hone.db", "is not a published file"}}) {
    const Exit exit = submit(arguments);
    EXPECT_EQ(exit.code, 2);
    EXPECT_THAT(exit.err, HasSubstr(reason));
    EXPECT_EQ(Queue("%i"), gate + "\n");
  }

  const Exit exit =
      submit("-p warm -p short --budget 1h -o shipped.db --sbatch=-Qd --sbatch=afterok:" + gate);
  ASSERT_EQ(exit.code, 0) << exit.err;
  const Json arrays = Json::parse(exit.out)["tuning_jobs"];
  EXPECT_THAT(Split(Queue("%P %K %l %E"), '\n'),
              testing::IsSupersetOf(
                  {fmt::format("warm 0-1 1:05:00 afterok:{}(unfulfilled)", gate),
                   fmt::format("short 0-1 1:02:00 afterok:{}(unfulfilled)", gate),
                   fmt::format("warm N/A 30:00 afterany:{}_*(unfulfilled),afterany:{}_*(unfulfilled)",
                               arrays[0].get<std::string>(), arrays[1].get<std::string>())}));
}

TEST(SbatchOptions, EverySpellingIsSortedOrRefusedByName) {
  using testing::ElementsAre;
  const SbatchOptions options =
      ReadSbatchOptions(SplitWords("-vdafterok:1 --dep singleton -A ml --comment=-p --time-min=5 --arr=0-3%2 "
                                   "--qui --wait-all-nodes=1 -Jwrap"),
                        4);
  EXPECT_THAT(options.for_arrays, ElementsAre("-dafterok:1", "--dep=singleton", "--arr=0-3%2"));
  EXPECT_THAT(options.for_every_job,
              ElementsAre("-v", "-Aml", "--comment=-p", "--time-min=5", "--wait-all-nodes=1", "-Jwrap"));
  EXPECT_FALSE(options.names_time || options.waits);
  EXPECT_TRUE(ReadSbatchOptions({"-HW"}, 4).waits);
  EXPECT_TRUE(ReadSbatchOptions({"-t", "30"}, 4).names_time);
  for (const std::string word :
       {"--array=0-1", "-a7", "--part=x", "-px", "--wrap=true", "--test", "-V", "mine.sh", ":", "--"})
    EXPECT_THAT(ErrorOf([&] { ReadSbatchOptions({word}, 4); }), HasSubstr("--sbatch=" + word + ":"));
}

}  // namespace
}  // namespace hone
