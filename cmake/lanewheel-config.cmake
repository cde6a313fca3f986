# Read by find_package(lanewheel). Defines the targets lanewheel::lanewheel and lanewheel::plugin.
include("${CMAKE_CURRENT_LIST_DIR}/lanewheel-targets.cmake")
