#pragma once

#include "tuner/cli/tracking_commands.h"
#include "tuner/regression/verdict.h"

namespace hone {

std::vector<std::string> SuspectsOf(const std::vector<Finding>& verdicts);

// Whether any benchmark but the calibration kernels has one.
bool HasBaseline(const std::vector<Finding>& verdicts);

struct Judgement {
  std::vector<Finding> verdicts;
  std::string no_baseline;  // why some machine's results have none; empty if all have
};

// Prints the verdicts, and writes any files of them.
ExitCode ReportVerdicts(Judgement judgement, const CommonArguments& common,
                        const TrackingArguments& arguments);

}  // namespace hone
