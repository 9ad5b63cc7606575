// hone_faulty worker          a worker for the kernel of fixtures/faults.h
// hone_faulty DB SCHEDULE...  tunes that kernel over these schedules, in order
#include <iostream>

#include "tests/fixtures/faults.h"
#include "tests/fixtures/spaces.h"
#include "tuner/cli/commands.h"
#include "tuner/measure/interrupt.h"
#include "tuner/measure/worker.h"

int main(int argc, char** argv) try {
  using namespace hone;  // NOLINT(google-build-using-namespace)
  if (std::string_view(argv[1]) == "worker") {
    ServeAsWorker([](const OpenRequest& request) { return OpenDevice(request, CompileFault); });
    return 0;
  }
  CatchInterrupts();
  Database database(argv[1], sql::Access::kWrite);
  ListSpace space({argv + 2, argv + argc});
  Supervisor supervisor(FaultyWorkerOptions());
  const TuneResult result = TuneOn(supervisor, space, database, FaultyWorkload(), {.strategy = "exhaustive"});
  std::cerr << result.message;
  return ExitCodeOf({result});
} catch (const std::exception& error) {
  std::cerr << error.what();
  return hone::kError;
}
