#pragma once

namespace hone {

// The address of `symbol` in libhone_NAME.so, which stays loaded. If it cannot be had, throws Error: `input`
// needs it, and `packages` provide what it is built on.
void* LoadOptionalModule(const char* name, const char* symbol, const char* input, const char* packages);

}  // namespace hone
