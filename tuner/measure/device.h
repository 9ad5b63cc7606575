#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tuner/measure/bench.h"

namespace hone {

// One candidate, compiled and loaded. It must not outlive its Device.
class Runnable {
 public:
  virtual ~Runnable() = default;

  virtual std::string ObjectHash() const = 0;
  // Comes before the rest, on the main thread, once nothing is being compiled. Throws as Device::Build does.
  virtual void Start() {}
  // Describes the first wrong output, if there is one. `deeply` adds the checks for finalists.
  // `starting` is called before each run of the candidate's code.
  virtual std::optional<std::string> Check(bool deeply, const std::function<void()>& starting) = 0;
  // A shorter check, for the state that many timed runs have left it in.
  virtual std::optional<std::string> CheckAgain(bool deeply, const std::function<void()>& starting) = 0;
  // The time of one run.
  virtual double SampleNs() = 0;
  // The same when its threads have been idle for 200 us, which back-to-back samples never see. 0 where
  // that cannot matter.
  virtual double AfterPauseNs() { return 0; }
  // Comes last, unless Start follows. It runs what production would on releasing the kernel, which may crash
  // or hang too.
  virtual void Finish() {}
};

// A target, set up for one workload.
class Device {
 public:
  virtual ~Device() = default;

  // Thread-safe. Throws if the schedule cannot be compiled.
  virtual std::unique_ptr<Runnable> Build(const std::string& schedule) = 0;
  // Does ahead whatever deep checks need, so that no candidate is charged with its time.
  virtual void PrepareDeepChecks() {}
  // Whether compiling leaves its times undisturbed.
  virtual bool RunsApartFromHost() const { return false; }
  // Whether a candidate can have variables that last from one run to the next.
  virtual bool CandidatesKeepState() const { return false; }
  virtual Peaks MeasurePeaks() { return {}; }
};

using DeviceFactory = std::function<std::unique_ptr<Device>(const OpenRequest&)>;

}  // namespace hone
