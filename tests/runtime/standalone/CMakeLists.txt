# scripts/test_systems.sh cross-builds this folder as a project of its own.
cmake_minimum_required(VERSION 3.25)
project(pare_standalone LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
add_subdirectory(../../.. pare)

add_executable(run_model run_model.cc)
target_link_libraries(run_model PRIVATE pare_backends)
