// The command line's parser, and the options that commands share.
#pragma once

#include <CLI/CLI.hpp>

#include "search_spaces/text.h"
#include "tuner/cli/arguments.h"

namespace hone {

inline constexpr const char* kWorkloadHelp =
    "A built-in, FILE.hone[:KERNEL] or a T1 problem FILE.json, then its sizes: matmul M=512 N=512 K=512 "
    "T=bf16";

inline constexpr const char* kSuiteHelp =
    "A workload, such as matmul M=512 N=512 K=512 or my.hone H=64,128; or FILE.suite";

struct CommandLine {
  CLI::App app{
      "hone finds the fastest correct schedule for a kernel, stores it, and compiles it for production.",
      "hone"};
  CommonArguments common;
  std::vector<char*> benchmark_flags;
  std::function<ExitCode()> chosen;
};

// A group of commands adds itself to the line, which must outlive it, and holds their arguments.
class CommandGroup {
 public:
  explicit CommandGroup(CommandLine& line) : line_(line), app_(line.app), common_(line.common) {}
  virtual ~CommandGroup() = default;

 protected:
  CLI::App& Command(CLI::App& parent, const std::string& name, const std::string& about,
                    const std::string& examples, const std::function<ExitCode()>& run) {
    CLI::App& command = *parent.add_subcommand(name, about);
    parent.require_subcommand(0, 1);
    command.footer("Examples:\n" + examples);
    command.callback([this, run] { line_.chosen = run; });
    command.add_flag("--json", common_.json, "Print the result as JSON");
    return command;
  }

  void AddWorkload(CLI::App& command, const std::string& help = kWorkloadHelp, bool required = true) {
    command.add_option("workload", common_.workload, help)->required(required)->type_name("");
    command
        .add_option(
            "--target", common_.target,
            "cpu[,threads=N][,isa=NAME], cuda[,device=N] or emulator[,arch=sm_90]; any with [,cache=cold]")
        ->type_name("TARGET");
  }

  void AddDatabaseOption(CLI::App& command) {
    command.add_option("--db", common_.database, "The database (default: $HONE_DB, else hone.db)")
        ->type_name("FILE");
  }

  // For the commands that look a schedule up.
  void AddLayers(CLI::App& command) {
    AddDatabaseOption(command);
    command
        .add_option("--base", common_.bases,
                    "A database below it, which is only read; may be repeated (default: $HONE_BASE_DB)")
        ->type_name("FILE")
        ->allow_extra_args(false);
  }

  void AddLibraries(CLI::App& command) {
    command
        .add_option("--link", common_.libraries,
                    "A shared library that your own source calls; may be repeated")
        ->type_name("LIB")
        ->allow_extra_args(false);
  }

  template <typename Number>
  void AddCount(CLI::App& command, const std::string& name, Number& count, int64_t least, int64_t most,
                const std::string& help) {
    const auto read = [=, &count](const std::string& text) {
      const int64_t value = ParseInteger(text).value_or(-1);
      if (value < least || value > most)
        Fail("{} {}: expected a whole number from {} to {}", name, text, least, most);
      count = static_cast<Number>(value);
    };
    command.add_option_function<std::string>(name, read, help)->type_name("N");
  }

  CommandLine& line_;
  CLI::App& app_;
  CommonArguments& common_;
};

std::unique_ptr<CommandGroup> AddTuningCommands(CommandLine& line);
std::unique_ptr<CommandGroup> AddUpkeepCommands(CommandLine& line);

}  // namespace hone
