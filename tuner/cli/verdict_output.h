#pragma once

#include "tuner/cli/tracking_commands.h"
#include "tuner/regression/verdict.h"

namespace hone {

std::vector<std::string> SuspectsOf(const std::vector<Finding>& verdicts);

// Prints them, writes the files that were asked for, and returns the exit code. `no_baseline` is what to say
// if nothing could be compared.
ExitCode ReportVerdicts(std::vector<Finding> verdicts, const std::string& no_baseline,
                        const CommonArguments& common, const TrackingArguments& arguments);

}  // namespace hone
