// Embeds hone: compiles a linear layer from a database, runs it, and checks one element.
//
//   hone tune examples/small.suite --budget 6s
//   build/examples/embed hone.db
#include <hone/hone.hpp>
#include <iostream>
#include <vector>

int main(int argc, char** argv) try {
  constexpr size_t kRows = 64;
  constexpr size_t kColumns = 256;
  constexpr size_t kDepth = 128;
  std::vector<float> x(kRows * kDepth);
  std::vector<float> weights(kDepth * kColumns);
  const std::vector<float> bias(kColumns, 0.5F);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i % 7);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = static_cast<float>(i % 5);

  // With no database, kernels get their default schedules.
  const hone::Library library = argc > 1 ? hone::Library(argv[1]) : hone::Library();
  const hone::CompiledKernel linear =
      library.Compile("linear M=64 N=256 K=128", "cpu", {weights.data(), bias.data()});
  std::vector<float> y(kRows * kColumns);
  linear(x.data(), y.data());

  float expected = bias[0];
  for (size_t k = 0; k < kDepth; ++k) expected += x[k] * weights[k * kColumns];
  std::cout << linear.Describe() << "\ny[0, 0] = " << y[0] << ", expected " << expected << '\n';
  return y[0] == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
