# clang, MLIR and onnx are optional. Each is in a module that is loaded on first use, and links to the system's shared libraries.
option(HONE_CLANG "Compile users' C, C++ and CUDA, if clang's libraries are found" ON)
option(HONE_MLIR "Compile users' MLIR, if its libraries are found" ON)
option(HONE_ONNX "Read ONNX models, if the onnx library is found" ON)

# Modules are found by the search path of the program or the library that loads them.
set(CMAKE_BUILD_RPATH "${PROJECT_BINARY_DIR}")
add_link_options(LINKER:--disable-new-dtags)

add_custom_target(hone_modules)
function(hone_module name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/plugins/${name}/*.cc)
  add_library(hone_${name} MODULE ${sources})
  add_dependencies(hone_modules hone_${name})
  set_property(GLOBAL APPEND PROPERTY hone_modules hone_${name})
  target_include_directories(hone_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  # Its own code is only glue, and shares its containers with libraries that no sanitizer has seen.
  target_compile_options(hone_${name} PRIVATE -O1 -fno-sanitize=all)
  target_link_libraries(hone_${name} PRIVATE ${ARGN})
  target_link_options(hone_${name} PRIVATE LINKER:-z,nodelete)
  set_target_properties(hone_${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

hone_llvm_query(llvm_includes --includedir)
hone_llvm_query(llvm_libraries --libdir)
hone_llvm_query(llvm_programs --bindir)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" llvm_soversion "${HONE_LLVM_VERSION}")

function(hone_front_end name enabled header library)
  set(libraries "${llvm_libraries}/lib${library}.so.${llvm_soversion}" "${llvm_libraries}/libLLVM.so.${llvm_soversion}")
  foreach(needed IN ITEMS "${llvm_includes}/${header}" ${libraries})
    if(NOT enabled OR NOT EXISTS "${needed}")
      message(STATUS "hone is built without ${name}")
      return()
    endif()
  endforeach()
  hone_module(${name} codegen ${libraries})
  target_include_directories(hone_${name} SYSTEM PRIVATE "${llvm_includes}")
  target_compile_definitions(hone_${name} PRIVATE HONE_LLVM_LIBRARIES="${llvm_libraries}" HONE_LLVM_SOVERSION="${llvm_soversion}"
    HONE_CLANG_PROGRAM="${llvm_programs}/clang" HONE_CLANG_HEADERS="${llvm_libraries}/clang/22/include")
endfunction()

hone_front_end(clang ${HONE_CLANG} clang/Frontend/CompilerInstance.h clang-cpp)
hone_front_end(mlir ${HONE_MLIR} mlir/InitAllDialects.h MLIR)

find_package(Protobuf QUIET)
find_library(HONE_ONNX_LIBRARY onnx)
find_library(HONE_ONNX_PROTO_LIBRARY onnx_proto)
if(HONE_ONNX AND Protobuf_FOUND AND HONE_ONNX_LIBRARY AND HONE_ONNX_PROTO_LIBRARY)
  hone_module(onnx results "${HONE_ONNX_LIBRARY}" "${HONE_ONNX_PROTO_LIBRARY}" protobuf::libprotobuf)
  target_compile_definitions(hone_onnx PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
else()
  message(STATUS "hone is built without onnx")
endif()
