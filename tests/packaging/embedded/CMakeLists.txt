# A user's project that builds lanewheel as a part of itself, from REPOSITORY or from FOLDER.
cmake_minimum_required(VERSION 3.21)
project(embedded C)

include(CTest)
include(FetchContent)
find_package(Git)
get_directory_property(cache_before CACHE_VARIABLES)

if(REPOSITORY)
    FetchContent_Declare(lanewheel GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
    FetchContent_MakeAvailable(lanewheel)
else()
    add_subdirectory("${FOLDER}" lanewheel)
endif()

add_executable(first "${PROGRAM}")
target_link_libraries(first PRIVATE lanewheel::lanewheel)

get_directory_property(leaked CACHE_VARIABLES)
list(REMOVE_ITEM leaked ${cache_before})
list(FILTER leaked EXCLUDE REGEX
     "^(FETCHCONTENT_|lanewheel_|LANEWHEEL_(ALLOCATOR|INSTALL|JEMALLOC_))")
if(leaked OR CMAKE_BUILD_TYPE)
    message(FATAL_ERROR "lanewheel left settings in its parent: ${leaked} ${CMAKE_BUILD_TYPE}")
endif()
