find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising tests would only slow the build.
add_compile_options(-O0)

# With a CUDA toolkit, PTX goes through ptxas, and hone's view of the driver is compared with cuda.h.
find_program(HONE_PTXAS ptxas HINTS /usr/local/cuda/bin)
find_path(HONE_CUDA_HEADERS cuda.h HINTS /usr/local/cuda/include)

# With these two, NEON code runs on any machine.
find_program(HONE_QEMU qemu-aarch64)
find_program(HONE_LLD NAMES ld.lld-22 ld.lld)

# To hide instructions from exported code, to read the report, and to run a nightly job.
find_program(HONE_QEMU_X86 qemu-x86_64)
find_program(HONE_CHROMIUM NAMES chromium chromium-browser)
find_program(HONE_SLURMD slurmd HINTS /usr/sbin)

add_library(fake_cuda SHARED fake_cuda/fake_cuda.cc)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY fake_cuda)
# Like the real one, it is loaded by programs that have no sanitizer.
target_compile_options(fake_cuda PRIVATE -fno-sanitize=all)

hone_llvm_library(llvm_aarch64 aarch64codegen aarch64asmparser)
hone_layer(hone_fixtures SOURCES fixtures/*.cc USES hone_tuner llvm_aarch64)
hone_llvm_query(llvm_folder --libdir)
target_compile_definitions(hone_fixtures PUBLIC
  HONE_PROGRAM="$<TARGET_FILE:hone>"
  HONE_FAULTY_PROGRAM="${CMAKE_CURRENT_BINARY_DIR}/hone_faulty"
  HONE_LIBRARY="$<TARGET_FILE:hone_library>"
  HONE_FAKE_CUDA_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/fake_cuda"
  HONE_PTXAS="$<$<BOOL:${HONE_PTXAS}>:${HONE_PTXAS}>"
  HONE_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  HONE_QEMU="$<$<BOOL:${HONE_QEMU}>:${HONE_QEMU}>"
  HONE_LLD="$<$<BOOL:${HONE_LLD}>:${HONE_LLD}>"
  HONE_QEMU_X86="$<$<BOOL:${HONE_QEMU_X86}>:${HONE_QEMU_X86}>"
  HONE_CHROMIUM="$<$<BOOL:${HONE_CHROMIUM}>:${HONE_CHROMIUM}>"
  HONE_SLURMD="$<$<BOOL:${HONE_SLURMD}>:${HONE_SLURMD}>"
  HONE_C_COMPILER="${CMAKE_C_COMPILER}"
  HONE_EXAMPLE_LIBRARY="$<TARGET_FILE:eigen_routines>"
  HONE_NM="${CMAKE_NM}"
  HONE_SHARED_LLVM="${llvm_folder}/libLLVM.so")

add_executable(hone_faulty faulty_main.cc)
target_link_libraries(hone_faulty PRIVATE hone_fixtures)

file(GLOB sources CONFIGURE_DEPENDS */*_test.cc)
add_executable(hone_tests ${sources})

target_link_libraries(hone_tests PRIVATE hone_fixtures hone::hone hone::search GTest::gmock GTest::gtest_main)
add_dependencies(hone_tests hone hone_faulty fake_cuda eigen_routines)
if(HONE_CUDA_HEADERS)
  target_include_directories(hone_tests SYSTEM PRIVATE "${HONE_CUDA_HEADERS}")
endif()
gtest_discover_tests(hone_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)

if(HONE_PYTHON)
  foreach(part IN ITEMS kernels tuning extract host_process)
    add_test(NAME Python.${part} COMMAND "${Python_EXECUTABLE}" -B -m pytest -q -rs -p no:cacheprovider
      "${CMAKE_CURRENT_SOURCE_DIR}/python/test_${part}.py")
    set_tests_properties(Python.${part} PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python" TIMEOUT 600)
  endforeach()
  if(NOT TARGET hone_onnx)
    set_tests_properties(Python.extract PROPERTIES DISABLED ON)
  endif()
endif()

if(NOT HONE_SANITIZE)
  add_test(NAME Installation COMMAND "${PROJECT_SOURCE_DIR}/tests/installation/run.sh" "${PROJECT_BINARY_DIR}")
endif()
