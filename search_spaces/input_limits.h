// What hone accepts. docs/kernel-language.md lists the same figures.
#pragma once

#include <cstdint>

namespace hone {

inline constexpr int64_t kMaxTextFileBytes = int64_t{1} << 20;
inline constexpr int kMaxBracketNesting = 64;
inline constexpr int kMaxExpressionDepth = 512;
inline constexpr int kMaxOperationsPerKernel = 10'000;
inline constexpr int kMaxTensors = 256;
inline constexpr int kMaxRank = 8;
inline constexpr int kMaxIndicesPerStatement = 32;
inline constexpr int64_t kMaxSize = (int64_t{1} << 31) - 1;
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 40;
inline constexpr double kMaxStatementSteps = 0x1p50;
inline constexpr int kMaxSuiteWorkloads = 10'000;
inline constexpr int kMaxThreads = 1024;

inline constexpr int64_t kMaxShards = 10'000;

// docs/own-source.md lists these.
inline constexpr int64_t kMaxSourceBytes = int64_t{64} << 20;  // a kernel file with all that it includes
inline constexpr int kMaxParameters = 256;
inline constexpr int64_t kMaxListLength = 1 << 16;
inline constexpr int64_t kMaxFormulaSteps = 1 << 22;

}  // namespace hone
