// Which files a problem's identity covers.
#include "search_spaces/problem/problem.h"
#include "search_spaces/workload.h"
#include "tests/fixtures/problems.h"

namespace hone {
namespace {

class Identity : public ProblemTest {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder_ / "inc/deep"); }

  void WriteKernel(const std::string& start, const std::vector<std::string>& options = {}) {
    Write(start + "\nvoid kernel(float* y) { *y = VALUE; }\n", "[1, 2]", {Vector("y", 1, "WriteOnly")},
          {{"CompilerOptions", options}});
  }
  std::string Id() { return ParseWorkload(folder_ / "p.json").id; }

  // The kernel takes VALUE from `header`, which clang finds where the identity does.
  void ExpectCovered(const std::string& start, const std::vector<std::string>& options,
                     const std::string& header = "inc/c.h") {
    SCOPED_TRACE(start + " " + Json(options).dump());
    WriteKernel(start, options);
    folder_.Write(header, "#define VALUE 1\n");
    const std::string before = Id();
    folder_.Write(header, "#define VALUE 2\n");
    EXPECT_NE(Id(), before);
    if (HasFrontEnd("clang")) EXPECT_THAT(RunHone(folder_, "show p.json").out, HasSubstr("float 2.0"));
    std::filesystem::remove(folder_ / header);
  }
};

TEST_F(Identity, CoversHeadersUnderEveryIncludeOption) {
  for (const char* option : {"-isystem inc", "-iquoteinc", "-idirafter inc", "--include-directory=inc",
                             "-Wp,-Iinc", "-Xclang -I -Xclang inc", "-iprefix i -iwithprefix nc"})
    ExpectCovered("#include \"c.h\"", {option});
  for (const char* option :
       {"-include inc/c.h", "-imacros inc/c.h", "--include=inc/c.h", "-Iinc -include c.h"})
    ExpectCovered("", {option});
  std::filesystem::create_directories(folder_ / "inc1");
  ExpectCovered("#include <c.h>", {"-Iinc${V}"}, "inc1/c.h");
}

TEST_F(Identity, CoversHeadersInTheEnvironmentsFolders) {
  setenv("CPATH", (folder_ / "inc").c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  ExpectCovered("#include <c.h>", {});
  unsetenv("CPATH");  // NOLINT(concurrency-mt-unsafe)
}

TEST_F(Identity, CoversHeadersHoweverTheDirectiveIsWritten) {
  for (const char* directive : {"#include \\\n \"inc/c.h\"", "# /* a */ include /* <b> */ \"inc/c.h\"",
                                "%:include \"inc/c.h\"", "#import \"inc/c.h\""})
    ExpectCovered(directive, {});
  std::filesystem::create_directory_symlink("inc/deep", folder_ / "link");
  ExpectCovered("#include \"link/../c.h\"", {});
}

TEST_F(Identity, CoversComputedIncludes) {
  const std::string macros =
      "#define S(x) #x\n#define STRING(x) S(x)\n#define C(a, b) a##b\n#define CAT(a, b) C(a, b)\n";
  ExpectCovered(macros + "#include STRING(inc/CAT(tile_, V).h)", {}, "inc/tile_1.h");
  ExpectCovered(macros + "#include STRING(NAME)", {"-DNAME=inc/c.h"});
  ExpectCovered(macros + "#define PICK_1 inc/c.h\n#include STRING(CAT(PICK_, V))", {});
  folder_.Write("inc/outer.h", "#include NAME\n");
  ExpectCovered("#define NAME \"c.h\"\n#include \"inc/outer.h\"", {});

  WriteKernel(macros + "#include STRING(CAT(tile_, V).h)");
  const std::string before = Id();
  folder_.Write("tile_3.h", "no configuration names this");
  folder_.Write("x.h", "nor this");
  EXPECT_EQ(Id(), before);
}

TEST_F(Identity, CoversWhatIsProbedOrEmbedded) {
  WriteKernel("#if __has_include(\"a.h\") || __has_include(<b.h>)\n#endif", {"-Iinc"});
  std::set<std::string> ids = {Id()};
  folder_.Write("a.h", "");
  ids.insert(Id());
  std::filesystem::rename(folder_ / "a.h", folder_ / "inc/b.h");
  ids.insert(Id());
  EXPECT_EQ(ids.size(), 3);

  for (const char* use :
       {"#embed \"data\" limit(4)", "#define DATA \"data\"\n#embed DATA", R"(asm(".incbin \"@\"");)"}) {
    std::string text = use;
    if (const size_t at = text.find('@'); at != std::string::npos) text.replace(at, 1, folder_ / "data");
    WriteKernel(text);
    ids.clear();
    for (const std::string& bytes : {std::string("a\r\n"), std::string("a\n"), std::string(2, '\0')}) {
      folder_.Write("data", bytes);
      ids.insert(Id());
      EXPECT_EQ(ParseWorkload(folder_ / "p.json").problem->files.back().text, bytes) << use;
    }
    EXPECT_EQ(ids.size(), 3) << use;
  }
}

TEST_F(Identity, ClangReadsNoFileThatItDoesNotCover) {
  if (!HasFrontEnd("clang")) GTEST_SKIP() << "hone is built without clang";
  // No token of the source spells this name.
  folder_.Write("5.h", "#define VALUE 2\n");
  const std::string source =
      "#include <math.h>\n#define S(x) #x\n#define STRING(x) S(x)\n\n#include STRING(__LINE__.h)";
  WriteKernel(source);
  EXPECT_THAT(Refusal("show p.json"), HasSubstr("5.h, which hone did not find"));
  WriteKernel(source + "\n#if __has_include(\"5.h\")\n#endif");
  EXPECT_THAT(RunHone(folder_, "show p.json").out, HasSubstr("float 2.0"));
}

TEST_F(Identity, OfPlainIncludesIsTheOneInReleasedDatabases) {
  folder_.Write("inc/a.h", "#include \"deep/b.h\"\n#include <stdio.h>\n");
  folder_.Write("inc/deep/b.h", "#define VALUE 1\n");
  folder_.Write("c.h", "// c\n");
  WriteKernel("#include <a.h>\n// #include \"c.h\"", {"-I", "inc", "-D X=${V} -O2", "-lm"});
  EXPECT_EQ(Id(), "987f63915bf5e899091235fbb052f0f3");
  EXPECT_EQ(ParseWorkload(OwnExample("convolution.json")).id, "25502e41983284cf32fb0561a5c596da");
}

}  // namespace
}  // namespace hone
