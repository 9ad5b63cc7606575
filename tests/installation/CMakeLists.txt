# A user's project, built against an installed hone.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(hone 0.1 REQUIRED)

add_executable(embed "${EXAMPLES}/embed.cc")
target_link_libraries(embed PRIVATE hone::hone)
add_executable(search "${EXAMPLES}/search.cc")
target_link_libraries(search PRIVATE hone::search)
