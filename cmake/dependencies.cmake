# scripts/setup installs all of these.
find_program(HONE_LLVM_CONFIG NAMES llvm-config-22 llvm-config NAMES_PER_DIR
  HINTS "${PROJECT_SOURCE_DIR}/.deps/bin" DOC "llvm-config of LLVM 22")
if(HONE_LLVM_CONFIG)
  execute_process(COMMAND "${HONE_LLVM_CONFIG}" --version
    OUTPUT_VARIABLE HONE_LLVM_VERSION OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT HONE_LLVM_VERSION MATCHES "^22\\.")
  unset(HONE_LLVM_CONFIG CACHE)
  message(FATAL_ERROR "hone needs LLVM 22. Run scripts/setup, or set HONE_LLVM_CONFIG to its llvm-config.")
endif()

function(hone_llvm_query variable)
  execute_process(COMMAND "${HONE_LLVM_CONFIG}" --link-static ${ARGN}
    OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${variable} "${output}" PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(SQLite3 3.37 REQUIRED)
find_package(TBB REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(benchmark REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_library(HONE_ZSTD zstd REQUIRED)

# LLVM is linked statically and kept private, so that hone can share a process with another LLVM.
function(hone_llvm_library name)
  hone_llvm_query(includes --includedir)
  hone_llvm_query(archives --libfiles ${ARGN})
  add_library(${name} INTERFACE IMPORTED)
  target_include_directories(${name} INTERFACE ${includes})
  target_compile_definitions(${name} INTERFACE LLVM_BUILD_STATIC)
  target_link_libraries(${name} INTERFACE ${archives} ZLIB::ZLIB ${HONE_ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

hone_llvm_library(llvm_support support)
hone_llvm_library(llvm_compiler orcjit orcdebugging orctargetprocess passes irreader linker native nvptxcodegen)
