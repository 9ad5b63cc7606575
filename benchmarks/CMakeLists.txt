

hone_layer(hone_benchmarking SOURCES interleave.cc USES hone_tuner hone::hone benchmark::benchmark)

add_executable(hone_overheads overheads.cc)
target_link_libraries(hone_overheads PRIVATE hone_benchmarking)

add_executable(hone_database database.cc)
target_link_libraries(hone_database PRIVATE hone_tuner)

add_executable(hone_alarms alarms.cc ../tests/fixtures/simulation.cc)
target_link_libraries(hone_alarms PRIVATE hone_tuner)

add_executable(hone_planted planted.cc)
target_link_libraries(hone_planted PRIVATE benchmark::benchmark)

# Peers are never dependencies of hone. scripts/benchmark installs them and sets this.
set(HONE_PEERS "" CACHE PATH "A prefix that holds the peer libraries")
if(HONE_PEERS)
  file(GLOB sources CONFIGURE_DEPENDS peers/*.cc)
  add_executable(hone_peers ${sources})
  target_include_directories(hone_peers SYSTEM PRIVATE "${HONE_PEERS}/include")
  target_link_libraries(hone_peers PRIVATE hone_benchmarking)
  # conda-forge may give them either OpenMP runtime.
  find_library(HONE_PEER_openmp NAMES gomp omp PATHS "${HONE_PEERS}/lib" NO_DEFAULT_PATH REQUIRED)
  foreach(peer dnnl openmp xsmm openblas)
    find_library(HONE_PEER_${peer} ${peer} PATHS "${HONE_PEERS}/lib" NO_DEFAULT_PATH REQUIRED)
    target_link_libraries(hone_peers PRIVATE ${HONE_PEER_${peer}})
  endforeach()
  # The peers bring their own, newer C++ runtime, which is found when the program starts.
  target_link_options(hone_peers PRIVATE LINKER:--allow-shlib-undefined LINKER:--disable-new-dtags)
endif()
