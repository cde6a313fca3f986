cmake_minimum_required(VERSION 3.21)

project(lanewheel LANGUAGES C DESCRIPTION "Timers and per-key ordered jobs for C programs")

# The version is not given to project(), which would lend it to a parent that has none.
set(version_header include/lanewheel/version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_header})
file(STRINGS ${version_header} version_lines REGEX "define LNW_VERSION_(MAJOR|MINOR|PATCH)")
string(REGEX MATCHALL "[0-9]+" version_numbers "${version_lines}")
list(JOIN version_numbers . PROJECT_VERSION)

set(LANEWHEEL_ALLOCATOR jemalloc CACHE STRING
    "jemalloc (a private copy), system (the whole process on the system's jemalloc) or libc")
set_property(CACHE LANEWHEEL_ALLOCATOR PROPERTY STRINGS jemalloc system libc)
option(LANEWHEEL_INSTALL "Install the library and its headers" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_definitions(_GNU_SOURCE)

if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Development.cmake)
endif()
include(cmake/PartialLink.cmake)
include(cmake/Allocator.cmake)
include(cmake/Library.cmake)
if(LANEWHEEL_INSTALL)
    include(cmake/Install.cmake)
endif()

# A parent project gets the library and nothing else.
if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()

include(cmake/Packages.cmake)
if(BUILD_TESTING)
    enable_testing()
endif()
if(LANEWHEEL_EXAMPLES)
    add_subdirectory(examples)
endif()
if(LANEWHEEL_BENCH)
    add_subdirectory(bench)
endif()
if(BUILD_TESTING)
    add_subdirectory(tests)
endif()
