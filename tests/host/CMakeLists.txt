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

add_test(NAME host_exports COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake")

# add_dlopen_test(KIND SOURCE LIBRARY): with two releases of that plug-in.
function(add_dlopen_test kind source library)
    add_executable(host_dlopen_${kind} dlopen_test.c)
    target_link_libraries(host_dlopen_${kind} PRIVATE test_support ${CMAKE_DL_LIBS})
    add_test(NAME host_dlopen_${kind} COMMAND host_dlopen_${kind})
    set_tests_properties(host_dlopen_${kind} PROPERTIES TIMEOUT 300)
    foreach(release 1 2)
        set(plugin plugin_${kind}_${release})
        add_library(${plugin} MODULE ${source})
        target_link_libraries(${plugin} PRIVATE ${library})
        target_compile_definitions(${plugin} PRIVATE RELEASE=${release})
        add_dependencies(host_dlopen_${kind} ${plugin})
        target_compile_definitions(host_dlopen_${kind} PRIVATE
                                   PLUGIN_${release}="$<TARGET_FILE:${plugin}>")
    endforeach()
endfunction()

add_dlopen_test(static plugin.c lanewheel::plugin)
add_dlopen_test(shared plugin.c lanewheel_plugin_shared)
if(NOT LANEWHEEL_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_dlopen_test(cxx closure_plugin.cpp lanewheel::plugin)
    set_target_properties(plugin_cxx_1 plugin_cxx_2 PROPERTIES CXX_STANDARD 17)
endif()

# Two libraries with a copy each. Ubuntu links its packages with that flag.
foreach(copy first second)
    add_library(${copy}_copy SHARED copy.c)
    target_link_libraries(${copy}_copy PRIVATE lanewheel_static)
    target_link_options(${copy}_copy PRIVATE LINKER:-Bsymbolic-functions)
    target_compile_definitions(${copy}_copy PRIVATE TAKE_NODE=${copy}_copy_take_node)
endforeach()
lanewheel_add_test(host_copies SOURCES copies_test.c LIBRARY first_copy)
target_link_libraries(host_copies PRIVATE second_copy)
