// T1 problem files, as Kernel Tuner and KTT write them.
#pragma once

#include "search_spaces/language/binder.h"
#include "search_spaces/problem/json_fields.h"
#include "search_spaces/problem/problem.h"

namespace hone {

bool IsProblemFile(std::string_view path);
bool IsMlirFile(std::string_view path);

// A setting fixes a parameter, to any value. These throw Error. The first reads no other file, and takes any
// language.
Parameters ReadParameters(const Source& file, const Settings& settings);
Problem ReadProblem(const Source& file, const Settings& settings);

// It reads only the names, since a parameter's values may need a setting. False for a file that ReadProblem
// would refuse before it had them.
bool ListsParameter(const Source& file, std::string_view name);

// A part of ReadProblem: fills in the arguments, and adds the dynamic shared memory that they ask for.
void ReadArguments(const Field& kernel, const python::Names& names, const std::string& folder,
                   Problem& problem, std::string& shared_bytes);
// Another: fills in the launch, and returns the texts that identify it.
std::vector<std::string> ReadLaunch(const Field& kernel, const python::Names& names,
                                    const std::string& shared_bytes, Problem& problem);

}  // namespace hone
