execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(hone_python NOMINSIZE NB_SUPPRESS_WARNINGS native/array.cc native/kernel.cc native/module.cc)
target_include_directories(hone_python PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(hone_python PRIVATE hone::hone Python::NumPy nlohmann_json::nlohmann_json fmt::fmt-header-only)
target_compile_options(nanobind-static PRIVATE -w)
add_dependencies(hone_python hone)

# The package can be imported from this folder of the build.
set(package "${CMAKE_CURRENT_BINARY_DIR}/hone")
set_target_properties(hone_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB sources CONFIGURE_DEPENDS hone/*.py)
foreach(source IN LISTS sources ITEMS "${PROJECT_BINARY_DIR}/hone")
  get_filename_component(name "${source}" NAME)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
endforeach()
