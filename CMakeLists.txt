cmake_minimum_required(VERSION 3.25)
project(hone VERSION 0.1.0 DESCRIPTION "An autotuner for CPU and GPU kernels" LANGUAGES C CXX)

option(HONE_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(HONE_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HONE_PYTHON "Build the Python package, which needs nanobind and NumPy 2" OFF)
option(HONE_WERROR "Treat warnings as errors" OFF)
set(HONE_SANITIZE "" CACHE STRING "A value for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/dependencies.cmake)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-deprecated-declarations -ffunction-sections -fdata-sections
  "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=" $<$<BOOL:${HONE_WERROR}>:-Werror>)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(HONE_SANITIZE)
  # The check of function types reads a signature from before the callee, where generated code has none.
  add_compile_options(-fsanitize=${HONE_SANITIZE} $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function> -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HONE_SANITIZE})
  add_compile_definitions(HONE_SANITIZED)
endif()
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld HONE_HAS_LLD)
if(HONE_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

include(cmake/modules.cmake)

# A static library of the sources that match the patterns.
function(hone_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES")
  file(GLOB sources CONFIGURE_DEPENDS ${layer_SOURCES})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${name} PUBLIC ${layer_USES})
endfunction()

function(hone_generate target output script)
  cmake_parse_arguments(PARSE_ARGV 3 generate "" "" "INPUTS;DEPENDS;DEFINE")
  file(GLOB_RECURSE inputs CONFIGURE_DEPENDS ${generate_INPUTS})
  list(TRANSFORM generate_DEFINE PREPEND -D)
  add_custom_command(OUTPUT ${output} DEPENDS ${inputs} ${generate_DEPENDS} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} "-DINPUTS=${inputs}" ${generate_DEFINE}
            -P "${PROJECT_SOURCE_DIR}/${script}")
  target_sources(${target} PRIVATE ${output})
endfunction()

hone_layer(hone_search_spaces SOURCES search_spaces/*.cc search_spaces/*/*.cc
  USES fmt::fmt nlohmann_json::nlohmann_json TBB::tbb llvm_support)
hone_generate(hone_search_spaces builtins.cc cmake/embed_text.cmake INPUTS search_spaces/builtins/*.hone
  DEFINE HEADER=search_spaces/builtins/builtins.h FUNCTION=BuiltinText)
set_source_files_properties(search_spaces/reference/accumulator.cc PROPERTIES COMPILE_OPTIONS -O3)

hone_layer(hone_codegen SOURCES codegen/*.cc codegen/*/*.cc USES hone_search_spaces llvm_compiler)
hone_generate(hone_codegen cuda_prelude.cc cmake/embed_text.cmake INPUTS codegen/source/*.cuh
  DEFINE HEADER=codegen/source/cuda.h FUNCTION=CudaPrelude)
hone_layer(hone_jit SOURCES jit/*.cc USES llvm_compiler)
hone_layer(hone_results SOURCES results/*.cc results/extract/*.cc USES hone_search_spaces SQLite::SQLite3 ZLIB::ZLIB)
hone_layer(hone_core SOURCES runtime/core/*.cc USES Threads::Threads)
hone_layer(hone_runtime SOURCES runtime/*.cc runtime/emulator/*.cc runtime/gpu/*.cc USES hone_codegen hone_jit hone_results hone_core)
hone_generate(hone_runtime build_identity.cc cmake/hash_sources.cmake
  INPUTS search_spaces/*.cc search_spaces/*.h codegen/*.cc codegen/*.h jit/*.cc jit/*.h runtime/*_compiler.cc
  DEFINE "PREFIX=hone ${PROJECT_VERSION} llvm ${HONE_LLVM_VERSION}")
hone_layer(hone_strategies SOURCES tuner/strategies/*.cc USES hone_search_spaces Eigen3::Eigen)
hone_layer(hone_tuner SOURCES tuner/cli/*.cc tuner/export/*.cc tuner/measure/*.cc tuner/regression/*.cc tuner/report/*.cc
  tuner/search/*.cc USES hone_runtime hone_strategies benchmark::benchmark)

# `hone export` copies this into its libraries, which need only the C++ runtime.
hone_layer(hone_export_runtime SOURCES runtime/export/*.cc runtime/core/*.cc runtime/aligned_buffer.cc runtime/executable.cc
  runtime/gpu/cuda_*.cc runtime/gpu/gpu_kernel.cc runtime/gpu/launcher.cc USES fmt::fmt-header-only)
target_compile_options(hone_export_runtime PRIVATE -fno-sanitize=all -g0)
hone_generate(hone_tuner embedded.cc cmake/embed_files.cmake INPUTS runtime/export/exported.h DEPENDS hone_export_runtime
  DEFINE HEADER=tuner/export/embedded.h FUNCTIONS=ExportRuntimeArchive,ExportRuntimeHeader
  "FILES=$<TARGET_FILE:hone_export_runtime>,${PROJECT_SOURCE_DIR}/runtime/export/exported.h")

add_executable(hone tuner/main.cc tuner/cli/options/tuning.cc tuner/cli/options/upkeep.cc)
target_link_libraries(hone PRIVATE hone_tuner CLI11::CLI11)
add_dependencies(hone hone_modules)

# A shared library, hone::NAME, that exports only what the folder's exports.map lists.
function(hone_public_library target name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  set(exports "${PROJECT_SOURCE_DIR}/${folder}/exports.map")
  add_library(${target} SHARED ${sources})
  add_library(hone::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} LINK_DEPENDS "${exports}")
  # A wheel holds no links.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES SOVERSION 0)
  endif()
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
endfunction()

hone_public_library(hone_library hone runtime/api hone_runtime)
set_target_properties(hone_library PROPERTIES OUTPUT_NAME hone)
add_dependencies(hone_library hone_modules)
# It stays loaded after dlclose, because its pool's threads run its code.
target_link_options(hone_library PRIVATE LINKER:-z,nodelete)
hone_public_library(hone_search search tuner/api hone_strategies)

if(HONE_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  add_subdirectory(python)
endif()
include(cmake/install.cmake)

if(HONE_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(HONE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
