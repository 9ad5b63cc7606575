# The toolchain of pip's builds, which would otherwise take the compiler that built Python: clang 22, if it is installed.
find_program(HONE_CLANG_C clang-22)
find_program(HONE_CLANG_CXX clang++-22)
if(HONE_CLANG_C AND HONE_CLANG_CXX)
  set(CMAKE_C_COMPILER "${HONE_CLANG_C}")
  set(CMAKE_CXX_COMPILER "${HONE_CLANG_CXX}")
endif()
