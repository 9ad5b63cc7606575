#pragma once

#include <string>

#include "search_spaces/program.h"

namespace hone {

// Fills `elements` from a dataset of as many numbers, of any shape, which are converted to the tensor's type.
// The system's HDF5 library is loaded for it. Thread-safe. Throws Error.
void ReadHdf5(const std::string& path, const std::string& dataset, const Tensor& tensor, char* elements);

}  // namespace hone
