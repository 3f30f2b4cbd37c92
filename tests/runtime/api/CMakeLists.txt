if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # scripts/test_packaging.sh builds this folder as a user's project, which fetches Pare.
  cmake_minimum_required(VERSION 3.25)
  project(pare_user LANGUAGES CXX)
  include(FetchContent)
  FetchContent_Declare(pare GIT_REPOSITORY ${PARE_URL} GIT_TAG ${PARE_COMMIT})
  FetchContent_MakeAvailable(pare)
else()
  pare_suite(api
    SOURCES api_test.cc
    LINKS pare::runtime pare_pipeline)
  file(GLOB models ${PROJECT_SOURCE_DIR}/testdata/recorded/*/model.tflite)
  add_test(NAME threads_share_a_model COMMAND shared_model ${models})
endif()

find_package(Threads REQUIRED)
add_executable(shared_model shared_model.cc)
target_compile_features(shared_model PRIVATE cxx_std_20)
target_link_libraries(shared_model PRIVATE pare::runtime Threads::Threads)
