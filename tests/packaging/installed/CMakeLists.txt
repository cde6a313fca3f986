# A user's project that finds an installed lanewheel.
cmake_minimum_required(VERSION 3.21)
project(installed C)

find_package(lanewheel 0.2 REQUIRED)

add_executable(first "${PROGRAM}")
target_link_libraries(first PRIVATE lanewheel::lanewheel)

add_library(plugin MODULE "${PROGRAM}")
target_link_libraries(plugin PRIVATE lanewheel::plugin)
target_link_options(plugin PRIVATE LINKER:--no-undefined)
