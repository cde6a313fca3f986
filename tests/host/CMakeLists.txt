# The library as a guest in someone else's process. These use it as shipped, static and shared.

function(add_host_test name)
    foreach(kind static shared)
        lanewheel_add_test(host_${name}_${kind} SOURCES ${name}_test.c load.c
                           LIBRARY lanewheel_${kind} LABELS ${ARGN})
    endforeach()
endfunction()

add_host_test(signal native)
add_host_test(cancel native)

# A sanitizer brings a malloc of its own, whose locks do not survive a fork under load.
if(NOT LANEWHEEL_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_host_test(fork)

    enable_language(CXX)
    add_library(cxx_plugin MODULE cxx_plugin.cpp)
    add_host_test(malloc)
    foreach(test host_malloc_static host_malloc_shared)
        add_dependencies(${test} cxx_plugin)
        target_compile_definitions(${test} PRIVATE PLUGIN="$<TARGET_FILE:cxx_plugin>"
            HOST_ON_JEMALLOC=$<STREQUAL:${LANEWHEEL_ALLOCATOR},system>)
    endforeach()

    if(LANEWHEEL_ALLOCATOR STREQUAL "jemalloc")
        add_host_test(settings)
        set_tests_properties(host_settings_static host_settings_shared PROPERTIES
            ENVIRONMENT "MALLOC_CONF=background_thread:true,abort_conf:true,unknown:1")
    endif()
endif()

foreach(kind static shared)
    add_library(plugin_${kind} MODULE plugin.c)
    target_link_libraries(plugin_${kind} PRIVATE lanewheel_${kind})
    add_executable(host_dlopen_${kind} dlopen_test.c)
    target_link_libraries(host_dlopen_${kind} PRIVATE test_support)
    target_compile_definitions(host_dlopen_${kind} PRIVATE PLUGIN="$<TARGET_FILE:plugin_${kind}>")
    # dlopen() has no room for jemalloc's thread-local storage, so plug-ins use the libc build.
    if(LANEWHEEL_ALLOCATOR STREQUAL "libc")
        add_test(NAME host_dlopen_${kind} COMMAND host_dlopen_${kind})
        set_tests_properties(host_dlopen_${kind} PROPERTIES TIMEOUT 300)
    endif()
endforeach()
