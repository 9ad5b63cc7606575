find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising tests would only slow the build.
add_compile_options(-O0)

hone_layer(hone_fixtures SOURCES fixtures/*.cc USES hone_tuner)
hone_llvm_query(llvm_folder --libdir)
target_compile_definitions(hone_fixtures PUBLIC
  HONE_PROGRAM="$<TARGET_FILE:hone>"
  HONE_FAULTY_PROGRAM="${CMAKE_CURRENT_BINARY_DIR}/hone_faulty"
  HONE_LIBRARY="$<TARGET_FILE:hone_library>"
  HONE_NM="${CMAKE_NM}"
  HONE_SHARED_LLVM="${llvm_folder}/libLLVM.so")

add_executable(hone_faulty faulty_main.cc)
target_link_libraries(hone_faulty PRIVATE hone_fixtures)

file(GLOB sources CONFIGURE_DEPENDS */*_test.cc)
add_executable(hone_tests ${sources})
target_link_libraries(hone_tests PRIVATE hone_fixtures hone::hone GTest::gmock GTest::gtest_main)
add_dependencies(hone_tests hone hone_faulty)
gtest_discover_tests(hone_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
