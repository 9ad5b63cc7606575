add_executable(embed embed.cc)
add_executable(embed_c embed.c)
target_link_libraries(embed PRIVATE hone::hone)
target_link_libraries(embed_c PRIVATE hone::hone)

add_test(NAME Examples.Tune COMMAND hone tune "${CMAKE_CURRENT_SOURCE_DIR}/small.suite" --trials 3 --db examples.db)
add_test(NAME Examples.Embed COMMAND embed examples.db)
add_test(NAME Examples.EmbedC COMMAND embed_c)
add_test(NAME Examples.CleanUp COMMAND "${CMAKE_COMMAND}" -E rm -f examples.db)
set_tests_properties(Examples.Tune PROPERTIES FIXTURES_SETUP tuned)
set_tests_properties(Examples.Embed PROPERTIES FIXTURES_REQUIRED tuned)
set_tests_properties(Examples.CleanUp PROPERTIES FIXTURES_CLEANUP tuned)

add_test(NAME Examples.Nightly COMMAND sh -c "folder=$(mktemp -d) && \"$0/nightly.sh\" \"$0/small.suite\" \"$folder\" 10s && rm -r \"$folder\""
  "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(Examples.Nightly PROPERTIES ENVIRONMENT HONE=$<TARGET_FILE:hone> RUN_SERIAL ON)

add_executable(search search.cc)
target_link_libraries(search PRIVATE hone::search)
add_test(NAME Examples.Search COMMAND search)
set_tests_properties(Examples.Search PROPERTIES PASS_REGULAR_EXPRESSION "surface 484")

add_library(eigen_routines SHARED own_source/eigen_routines.cc)
target_link_libraries(eigen_routines PRIVATE Eigen3::Eigen)
