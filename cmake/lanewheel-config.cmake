# Read by find_package(lanewheel). Defines the target lanewheel::lanewheel.
include("${CMAKE_CURRENT_LIST_DIR}/lanewheel-targets.cmake")
