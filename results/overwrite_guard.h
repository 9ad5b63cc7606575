// Keeps the outputs of a command away from the other files that it uses.
//
// A process runs one command, so what is noted here holds for the process, and every later WriteFile and
// ReplaceFile heeds it. For the program's main thread only. Every function throws Error to refuse.
#pragma once

#include <string>

namespace hone {

void NoteInput(const std::string& path);
// It need not exist yet.
void NoteDatabase(const std::string& path);

// Refuses a path that leads to an input, to the command's database, or to the log of any database.
void RefuseToOverwriteNoted(const std::string& output);
// Refuses that, any other database, and a place that cannot be written. Call it before long work.
void CheckOutput(const std::string& output);
// Checks it, and refuses one that would take the place of an output claimed before.
void ClaimOutput(const std::string& output);

}  // namespace hone
