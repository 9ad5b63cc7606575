#include "results/npy.h"

#include "tests/fixtures/expect.h"
#include "tests/fixtures/scratch.h"

namespace hone {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

std::string Npy(const std::string& type, const std::string& fortran, const std::string& shape,
                const std::string& data) {
  const std::string header =
      "{'descr': '" + type + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string Read(const std::string& contents, ScalarType type, const std::vector<int64_t>& shape) {
  const Scratch folder;
  const Tensor tensor{"x", Role::kInput, type, shape};
  std::string elements(tensor.SizeBytes(), '?');
  ReadNpy(folder.Write("x.npy", contents), tensor, elements.data());
  return elements;
}

TEST(Npy, ReadsEitherOrderAndByteOrder) {
  EXPECT_EQ(Read(Npy("|u1", "False", "(2, 3)", "abcdef"), ScalarType::kU8, {2, 3}), "abcdef");
  EXPECT_EQ(Read(Npy("|u1", "True", "(2, 3)", "adbecf"), ScalarType::kU8, {2, 3}), "abcdef");
  EXPECT_EQ(Read(Npy(">i4", "False", "()", "abcd"), ScalarType::kI32, {}), "dcba");
  EXPECT_EQ(Read(Npy("<V2", "False", "(1,)", "ab"), ScalarType::kBF16, {1}), "ab");
  EXPECT_EQ(Read(Npy("<f4", "False", "(1,)", "\1\0ab"s), ScalarType::kBF16, {1}), "ab");
}

TEST(Npy, WritesWhatNumPyWould) {
  const Scratch folder;
  WriteNpy(folder / "y.npy", {"y", Role::kOutput, ScalarType::kI8, {3}}, "abc");
  const std::string header = "{'descr': '|i1', 'fortran_order': False, 'shape': (3,), }";
  EXPECT_EQ(ReadFile(folder / "y.npy"),
            "\x93NUMPY\1\0\x76\0"s + header + std::string(117 - header.size(), ' ') + "\nabc");
  EXPECT_THAT(ErrorOf([&] { WriteNpy(folder / "no/y.npy", {}, "abcd"); }), HasSubstr("cannot write"));
}

TEST(Npy, WrongFilesNameTheCause) {
  const auto error = [](const std::string& contents) {
    return ErrorOf([&] { Read(contents, ScalarType::kF32, {2}); });
  };
  EXPECT_THAT(error(Npy("<f8", "False", "(2,)", "")),
              HasSubstr("holds float64, but 'x' is f32; convert it with astype(numpy.float32)"));
  EXPECT_THAT(error(Npy("<f4", "False", "(1, 2)", "")), HasSubstr("has shape [1, 2], but 'x' is f32[2]"));
  EXPECT_THAT(error(Npy("<f4", "False", "(2,)", "abcde")), HasSubstr("5 of 8 bytes"));
  EXPECT_THAT(error(Npy("|O", "False", "(2,)", "")), HasSubstr("holds dtype 'O'"));
  EXPECT_THAT(error(Npy("<f4", "False", "(2,)", "").substr(0, 20)), HasSubstr("cut short"));
  EXPECT_THAT(error("PK\3\4"), HasSubstr(".npz archive"));
  EXPECT_THAT(error("1,2\n"), HasSubstr("not a .npy file"));
}

}  // namespace
}  // namespace hone
