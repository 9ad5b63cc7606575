#pragma once

namespace hone::emulator {

// A device's printf, to standard output. Each value lies in `values` at a multiple of its size.
int Print(const char* format, const char* values);

}  // namespace hone::emulator
