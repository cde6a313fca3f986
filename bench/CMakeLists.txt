# The benchmark programs. FAMILY-PEER is that family's workload linked with that peer's adapter.
# scripts/bench builds the ones that it needs and runs them.

enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(PkgConfig REQUIRED)
pkg_check_modules(apr REQUIRED IMPORTED_TARGET apr-util-1 apr-1)

# The library without its hot-path statistics, built in the same way.
add_library(nostats_objects OBJECT)
lanewheel_add_sources(nostats_objects)
set_target_properties(nostats_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(nostats_objects PRIVATE lanewheel_allocator)
target_compile_options(nostats_objects PRIVATE -fno-semantic-interposition)
target_compile_definitions(nostats_objects PRIVATE LANEWHEEL_NO_STATS)
lanewheel_prelink(nostats_objects "${CMAKE_CURRENT_BINARY_DIR}/nostats.o")
add_library(lanewheel_nostats STATIC "${CMAKE_CURRENT_BINARY_DIR}/nostats.o")
set_target_properties(lanewheel_nostats PROPERTIES LINKER_LANGUAGE C)
target_include_directories(lanewheel_nostats INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(lanewheel_nostats PUBLIC ${lanewheel_system_libraries})

# -flto inlines each adapter into its workload, but no library under test. -fexceptions allows that
# from C++ into C. -g is for perf.
add_library(harness STATIC common/harness.c common/race.c)
target_include_directories(harness PUBLIC .)
target_compile_options(harness PUBLIC -flto=auto -fexceptions -fno-plt -g)
target_link_options(harness PUBLIC -flto=auto)
target_link_libraries(harness PUBLIC m pthread)
add_library(subject STATIC common/subject.c)
target_include_directories(subject PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(subject PUBLIC harness)

set(churn_sources churn/workload.c)
set(jobs_sources jobs/workload.c jobs/stream.c)
set(timers_sources timers/workload.c)
set(embedded_sources timers/workload.c)
set(heartbeats_sources heartbeats/workload.c heartbeats/lateness.c)
set(isolation_sources isolation/workload.c isolation/troubles.c heartbeats/lateness.c)
set(borrow_sources borrow/workload.c)
set(limits_sources jobs/stream.c)
set(load_sources load/workload.c jobs/stream.c)

# add_program(FAMILY PEER ADAPTER [LIBRARY...])
function(add_program family peer adapter)
    add_executable(${family}-${peer} ${${family}_sources} ${adapter})
    target_link_libraries(${family}-${peer} PRIVATE ${ARGN} harness)
endfunction()

# Another release to compare with: the prefix that it is installed in.
if(LANEWHEEL_BASELINE)
    add_library(baseline STATIC common/subject.c)
    target_include_directories(baseline PUBLIC "${LANEWHEEL_BASELINE}/include")
    target_link_libraries(baseline PUBLIC harness "${LANEWHEEL_BASELINE}/lib/liblanewheel.a"
                                          ${lanewheel_system_libraries})
endif()

function(add_baseline family adapter)
    if(LANEWHEEL_BASELINE)
        add_program(${family} baseline "${adapter}" baseline)
    endif()
endfunction()

function(add_subjects family adapter)
    add_program(${family} lanewheel "${adapter}" subject lanewheel_static)
    add_program(${family} lanewheel-shared "${adapter}" subject lanewheel_shared)
endfunction()

function(add_allocator name)
    add_program(churn ${name} churn/malloc.c ${ARGN})
    target_compile_definitions(churn-${name} PRIVATE WITH_${name})
endfunction()

add_subjects(churn churn/lanewheel.c)
add_allocator(glibc)
add_allocator(jemalloc -l:libjemalloc.a dl)
add_allocator(mimalloc mimalloc)
add_allocator(tcmalloc -l:libtcmalloc_minimal.a stdc++)

# Asio allocates for every handler, so the C++ peers get a faster malloc than glibc's.
set(fast_malloc -Wl,--push-state,--no-as-needed,-lmimalloc,--pop-state)

add_subjects(jobs jobs/lanewheel.c)
add_baseline(jobs jobs/lanewheel.c)
add_program(jobs lanewheel-nostats jobs/lanewheel.c subject lanewheel_nostats)
add_program(jobs moodycamel jobs/moodycamel.cpp ${fast_malloc})
add_program(jobs asio jobs/asio.cpp ${fast_malloc})
add_program(jobs lanewheel-cxx cxx/lanewheel.cpp lanewheel_static)

add_subjects(timers timers/lanewheel.c)
add_baseline(timers timers/lanewheel.c)
add_program(timers lanewheel-nostats timers/lanewheel.c subject lanewheel_nostats)
add_program(timers lanewheel-notsc timers/lanewheel.c subject lanewheel_static)
target_compile_definitions(timers-lanewheel-notsc PRIVATE WITH_no_tsc)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_link_options(timers-lanewheel-notsc PRIVATE -Wl,--wrap=open)
endif()
add_program(timers libevent timers/libevent.c -l:libevent_pthreads.a -l:libevent_core.a)
add_program(timers asio timers/asio.cpp ${fast_malloc})

add_subjects(embedded timers/lanewheel.c)
target_compile_definitions(embedded-lanewheel PRIVATE WITH_embedded)
target_compile_definitions(embedded-lanewheel-shared PRIVATE WITH_embedded)
add_program(embedded libev timers/libev.c -l:libev.a)
add_program(embedded libuv timers/libuv.c uv)

add_subjects(heartbeats heartbeats/lanewheel.c)
add_baseline(heartbeats heartbeats/lanewheel.c)
add_program(heartbeats asio heartbeats/asio.cpp ${fast_malloc})
add_program(heartbeats libevent heartbeats/libevent.c -l:libevent_pthreads.a -l:libevent_core.a)

add_subjects(isolation "isolation/lanewheel.c;heartbeats/lanewheel.c")
add_baseline(isolation "isolation/lanewheel.c;heartbeats/lanewheel.c")
add_program(isolation asio "isolation/asio.cpp;heartbeats/asio.cpp" ${fast_malloc})

add_subjects(borrow borrow/lanewheel.c)
add_program(borrow apr borrow/apr.c PkgConfig::apr)

add_subjects(load jobs/lanewheel.c)
add_program(limits lanewheel limits/workload.c subject lanewheel_static)
add_program(stalls lanewheel stalls/workload.c subject lanewheel_static)
add_subjects(features width/features.c)
add_subjects(calls width/calls.c)

# These two need a JDK and Go, so they are built only when named.
file(GLOB java_sources CONFIGURE_DEPENDS java/*)
add_custom_command(
    OUTPUT java/libcputime.so
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/java/build" "${CMAKE_C_COMPILER}"
    DEPENDS ${java_sources}
    VERBATIM)
add_custom_target(java-peers_build DEPENDS java/libcputime.so)

file(GLOB go_sources CONFIGURE_DEPENDS go/*)
add_custom_command(
    OUTPUT go-peers
    COMMAND go build -buildvcs=false -o "${CMAKE_CURRENT_BINARY_DIR}/go-peers" .
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/go"
    DEPENDS ${go_sources}
    VERBATIM)
add_custom_target(go-peers_build DEPENDS go-peers)
