# The switches and flags of a build in which lanewheel is the top-level project.

option(BUILD_SHARED_LIBS "Build the shared library instead of the static one" OFF)
option(BUILD_TESTING "Build the tests (needs CMocka)" OFF)
option(LANEWHEEL_EXAMPLES "Build the examples (needs C++, libcurl, libuv, hiredis, librdkafka)" OFF)
option(LANEWHEEL_BENCH "Build the benchmark (needs its peers)" OFF)
option(LANEWHEEL_MODEL_CHECKS "Add the model checks to the tests (needs C++ and Relacy)" OFF)
option(LANEWHEEL_PROMTOOL "Have the tests check the metrics with promtool" OFF)
option(LANEWHEEL_WERROR "Treat warnings as errors" OFF)
option(LANEWHEEL_COVERAGE "Count the lines that run" OFF)
set(LANEWHEEL_SANITIZE "" CACHE STRING "address (with undefined behaviour) or thread")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra $<$<BOOL:${LANEWHEEL_WERROR}>:-Werror>)

# For the library's own sources.
set(lanewheel_development_flags
    -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla
    -Wwrite-strings -Wformat=2 -Wimplicit-fallthrough)

# The library checks its own rules, and aborts if one is broken. See src/os/check.h.
list(APPEND lanewheel_development_flags
     $<$<OR:$<CONFIG:Debug>,$<BOOL:${LANEWHEEL_SANITIZE}>>:-DLANEWHEEL_CHECKS>)

if(LANEWHEEL_SANITIZE STREQUAL "address")
    set(instrumentation -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(LANEWHEEL_SANITIZE STREQUAL "thread")
    set(instrumentation -fsanitize=thread)
elseif(LANEWHEEL_SANITIZE)
    message(FATAL_ERROR "LANEWHEEL_SANITIZE is address or thread, not ${LANEWHEEL_SANITIZE}")
endif()
if(LANEWHEEL_SANITIZE)
    add_compile_options(${instrumentation} -g -fno-omit-frame-pointer)
    add_link_options(${instrumentation})
endif()

if(LANEWHEEL_COVERAGE)
    list(APPEND lanewheel_development_flags --coverage -fprofile-update=atomic)
    add_link_options(--coverage)
endif()
