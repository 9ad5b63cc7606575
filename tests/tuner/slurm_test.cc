// hone submit on a real Slurm, with two nodes on 127.0.0.1.
#include <netinet/in.h>
#include <sys/stat.h>

#include <csignal>
#include <list>

#include "results/files.h"
#include "tests/fixtures/commands.h"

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
  std::string shard;
  const auto stored_trials = [&] {
    std::error_code ignored;
    for (const auto& run : std::filesystem::directory_iterator(folder_ / "the runs", ignored))
      shard = run.path() / "part0-0.db";
    int64_t count = 0;
    ErrorOf([&] { count = Query("SELECT count(*) FROM trials", shard); });
    return count;
  };
  ASSERT_TRUE(Eventually([&] { return stored_trials() > 0; })) << Stop();
  const pid_t tuner = TunerOf(shard);
  ASSERT_GT(tuner, 0);
  kill(tuner, SIGKILL);
  const int64_t before = stored_trials();

  const Exit exit = submission.Wait();
  const std::filesystem::path run = std::filesystem::path(shard).parent_path();
  ASSERT_EQ(exit.code, 0) << exit.err << ReadFile(run / "publish.log") << ReadFile(run / "part0-0.log");
  const std::string job = Json::parse(exit.out)["tuning_jobs"][0];
  EXPECT_THAT(Ask({"scontrol", "show", "job", job + "_0"}), HasSubstr("Restarts=1"));
  EXPECT_GT(stored_trials(), before);
  const Json coverage = Succeed("db coverage 'my $(model).suite' --db shipped.db")["hardware"];
  ASSERT_EQ(coverage.size(), 2);
  for (const Json& hardware : coverage) EXPECT_EQ(hardware["exact"].size(), 4);
}

}  // namespace
}  // namespace hone
