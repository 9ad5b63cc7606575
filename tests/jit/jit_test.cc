#include <llvm/ExecutionEngine/JITLink/JITLinkMemoryManager.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <sys/mman.h>

#include <barrier>
#include <set>
#include <thread>

#include "jit/compiler.h"
#include "jit/session.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/scratch.h"

extern "C" jit_descriptor
    __jit_debug_descriptor;  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

namespace hone::jit {
namespace {

using testing::Not;

constexpr const char* kSum = R"(
  define float @f(ptr noalias %x, i64 %n) {
  entry:
    br label %loop
  loop:
    %i = phi i64 [0, %entry], [%next, %loop]
    %sum = phi float [0.0, %entry], [%more, %loop]
    %p = getelementptr inbounds float, ptr %x, i64 %i
    %v = load float, ptr %p
    %more = fadd float %sum, %v
    %next = add nsw i64 %i, 1
    %done = icmp eq i64 %next, %n
    br i1 %done, label %exit, label %loop
  exit:
    ret float %more
  })";

std::string Returning(int value) { return "define i32 @f() { ret i32 " + std::to_string(value) + " }"; }
std::string Calling(const std::string& name) {
  return "declare i32 @" + name + "()\ndefine i32 @f() { %r = call i32 @" + name + "()\nret i32 %r }";
}

class Jit : public testing::Test {
 protected:
  std::string Compile(const std::string& ir, const CompileOptions& options = {}) {
    return compiler_.Compile(FromText(ir), HostMachine(), options);
  }
  static int Call(const LoadedCode& code) { return code.FindFunction<int()>("f")(); }

  std::string Optimized(const std::string& ir, CompileOptions options) {
    std::string text;
    options.hooks.after_optimization = [&](const llvm::Module& module) { text = ToText(module); };
    Compile(ir, options);
    return text;
  }

  std::string PassLog(CompileOptions options) {
    std::string log;
    options.hooks.before_pass = [&](std::string_view name) { (log += name) += ' '; };
    Compile(kSum, options);
    return log;
  }

  Compiler compiler_;
  Session session_;
};

TEST_F(Jit, EveryLevelGivesWorkingCode) {
  const std::vector<float> ones(100, 1);
  for (const Level level : {Level::kO0, Level::kO1, Level::kO2, Level::kO3, Level::kSize}) {
    const LoadedCode code = session_.Load(Compile(kSum, {.level = level}));
    EXPECT_EQ(code.FindFunction<float(const float*, int64_t)>("f")(ones.data(), 100), 100);
  }
  EXPECT_THAT(Optimized(kSum, {.level = Level::kSize}), HasSubstr("optsize"));
}

TEST_F(Jit, OptionsChooseThePasses) {
  EXPECT_EQ(PassLog({.passes = "early-cse,instsimplify"}),
            "ModuleToFunctionPassAdaptor PassManager<Function> EarlyCSEPass InstSimplifyPass ");
  EXPECT_THAT(PassLog({}), HasSubstr("SLPVectorizerPass"));
  EXPECT_THAT(PassLog({.slp_vectorizer = false}), Not(HasSubstr("SLPVectorizerPass")));
  EXPECT_THAT(Optimized(kSum, {.fast_math = {.reassociate = true}}), HasSubstr("x float>"));
  EXPECT_THAT(
      Optimized(kSum,
                {.loop_vectorizer = false, .slp_vectorizer = false, .fast_math = {.reassociate = true}}),
      Not(HasSubstr("x float>")));
  EXPECT_LT(Compile(kSum, {.expensive_passes = false, .fast_math = {.reassociate = true}}).size(),
            Compile(kSum, {.fast_math = {.reassociate = true}}).size());
}

TEST_F(Jit, HooksRunInOrder) {
  std::string order;
  const Hooks hooks{[&](llvm::Module&) { order += "before "; }, [&](llvm::Module&) { order += "after "; },
                    [&](std::string_view code) { order += code; }};
  Compile(Returning(1234), {.hooks = hooks, .assembly = true});
  EXPECT_THAT(order, testing::AllOf(testing::StartsWith("before after "), HasSubstr("1234")));
}

TEST_F(Jit, ErrorsNameTheCause) {
  EXPECT_THAT(ErrorOf([&] { Compile("\nnonsense"); }), HasSubstr("line 2"));
  EXPECT_THAT(
      ErrorOf([&] { Compile("define i32 @f() { %a = add i32 %b, 1\n%b = add i32 %a, 1\nret i32 %a }"); }),
      HasSubstr("does not dominate"));
  EXPECT_THAT(ErrorOf([&] { Compile(Returning(1), {.passes = "no-such-pass"}); }), HasSubstr("no-such-pass"));
  EXPECT_THAT(
      ErrorOf([&] { compiler_.Compile(FromText(Returning(1)), {HostMachine().triple, "znver99"}, {}); }),
      HasSubstr("no CPU 'znver99'"));
  EXPECT_THAT(ErrorOf([&] { session_.Load(Compile(Calling("nowhere"))); }),
              HasSubstr("undefined symbol 'nowhere'"));
  EXPECT_THAT(ErrorOf([&] { session_.Load(Compile(Returning(1))).Find("g"); }), HasSubstr("no symbol 'g'"));
  EXPECT_THAT(ErrorOf([&] { session_.Load("junk"); }), HasSubstr("cannot link"));
}

TEST_F(Jit, TheRegistryComesBeforeTheProcess) {
  EXPECT_EQ(Call(session_.Load(Compile(Calling("getpid")))), getpid());
  session_.Register("getpid", reinterpret_cast<void*>(+[] { return -5; }));
  EXPECT_EQ(Call(session_.Load(Compile(Calling("getpid")))), -5);
}

TEST_F(Jit, ThePreludeIsInlined) {
  const Prelude prelude = [](llvm::Function& function) {
    llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "", &function));
    builder.CreateRet(builder.getInt32(77));
    return true;
  };
  EXPECT_THAT(Optimized(Calling("helper"), {.passes = "verify", .prelude = prelude}),
              testing::AllOf(HasSubstr("ret i32 77"), Not(HasSubstr("helper"))));
}

TEST_F(Jit, ThreadsCompileInContextsOfTheirOwnAndLinkIntoOneSession) {
  constexpr int kThreads = 4;
  std::barrier all_compiling(kThreads);
  std::vector<llvm::LLVMContext*> contexts(kThreads);
  std::vector<LoadedCode> loaded(kThreads);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      const auto meet = [&](llvm::Module& module) {
        contexts[i] = &module.getContext();
        all_compiling.arrive_and_wait();
      };
      loaded[i] = session_.Load(Compile(Returning(i), {.hooks = {.before_optimization = meet}}));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(std::set(contexts.begin(), contexts.end()).size(), kThreads);
  for (int i = 0; i < kThreads; ++i) EXPECT_EQ(Call(loaded[i]), i);
}

TEST_F(Jit, RemovingCodeFreesItAndItsNameCanBeDefinedAgain) {
  LoadedCode code = Session().Load(Compile(Returning(1)));
  EXPECT_EQ(Call(code), 1);
  char* function = static_cast<char*>(code.Find("f"));
  char* page = function - reinterpret_cast<uintptr_t>(function) % getpagesize();
  EXPECT_EQ(msync(page, 1, MS_ASYNC), 0);
  code = {};
  EXPECT_EQ(msync(page, 1, MS_ASYNC), -1);
  for (const int value : {2, 3}) EXPECT_EQ(Call(session_.Load(Compile(Returning(value)))), value);
}

TEST_F(Jit, TheMemoryManagerCanBeReplaced) {
  struct Counting : llvm::jitlink::InProcessMemoryManager {
    Counting() : InProcessMemoryManager(getpagesize()) {}
    void allocate(const llvm::jitlink::JITLinkDylib* library, llvm::jitlink::LinkGraph& graph,
                  OnAllocatedFunction done) override {
      ++allocations;
      InProcessMemoryManager::allocate(library, graph, std::move(done));
    }
    int allocations = 0;
  } manager;
  EXPECT_EQ(Call(Session({.memory_manager = &manager}).Load(Compile(Returning(4)))), 4);
  EXPECT_GE(manager.allocations, 1);
}

TEST_F(Jit, RegistersCodeWithGdbAndPerf) {
  const jit_code_entry* before = __jit_debug_descriptor.first_entry;
  const LoadedCode debugged = Session({.register_with_gdb = true}).Load(Compile(Returning(5)));
  EXPECT_NE(__jit_debug_descriptor.first_entry, before);

  const Scratch folder;
  setenv("JITDUMPDIR", folder.path().c_str(), 1);
  Session({.register_with_perf = true}).Load(Compile("define void @seen_by_perf() { ret void }"));
  std::string dumps;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path()))
    dumps += entry.is_regular_file() ? ReadFile(entry.path()) : "";
  EXPECT_THAT(dumps, HasSubstr("seen_by_perf"));
}

}  // namespace
}  // namespace hone::jit
