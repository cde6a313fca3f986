# Each <folder>/<name>_test.c is one CMocka program, with the target and test name <folder>_<name>.
# A folder that needs more has its own CMakeLists.txt.

find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
add_compile_definitions(SANITIZED=$<BOOL:${LANEWHEEL_SANITIZE}>
                        THREAD_SANITIZED=$<STREQUAL:${LANEWHEEL_SANITIZE},thread>)

# The library as tests see it: one object a file, with its internal names in reach.
function(add_open_library target)
    add_library(${target} STATIC EXCLUDE_FROM_ALL ${lanewheel_allocator_object})
    lanewheel_add_sources(${target})
    target_compile_options(${target} PUBLIC -UNDEBUG -DLANEWHEEL_CHECKS)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # one copy to lint
    target_link_libraries(${target} PUBLIC lanewheel_allocator ${lanewheel_system_libraries})
endfunction()

add_open_library(lanewheel_internal)
add_open_library(lanewheel_racy)
target_compile_definitions(lanewheel_racy PUBLIC LANEWHEEL_RACE_POINTS)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . "${PROJECT_SOURCE_DIR}/include"
                                        PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_include_directories(test_support SYSTEM PUBLIC "${CMOCKA_INCLUDE_DIR}")
target_link_libraries(test_support PUBLIC "${CMOCKA_LIBRARY}" -lpthread)

# lanewheel_add_test(NAME SOURCES file... [LIBRARY target] [LABELS label...])
#   slow      runs only in the `full` stage of scripts/test
#   sanitize  with slow: runs under the sanitizers too
#   native    does not run under an emulator
function(lanewheel_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" LIBRARY "SOURCES;LABELS")
    if(NOT test_LIBRARY)
        set(test_LIBRARY lanewheel_internal)
    endif()
    if(LANEWHEEL_SANITIZE AND "sanitize" IN_LIST test_LABELS)
        list(REMOVE_ITEM test_LABELS slow)
    endif()
    add_executable(${name} ${test_SOURCES})
    target_link_libraries(${name} PRIVATE test_support ${test_LIBRARY})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS "${test_LABELS}" TIMEOUT 300)
endfunction()

function(add_tests_in folder)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.c)
    foreach(source IN LISTS sources)
        string(REGEX REPLACE ".*/(.*)_test\\.c" "${folder}_\\1" name "${source}")
        lanewheel_add_test(${name} SOURCES "${source}")
    endforeach()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
list(REMOVE_ITEM folders CMakeLists.txt packaging) # scripts/test drives the packaging tests
if(NOT LANEWHEEL_EXAMPLES)
    list(REMOVE_ITEM folders examples)
endif()
if(NOT LANEWHEEL_MODEL_CHECKS)
    list(REMOVE_ITEM folders model)
endif()

foreach(folder IN LISTS folders)
    if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
        add_subdirectory(${folder})
    else()
        add_tests_in(${folder})
    endif()
endforeach()

lanewheel_add_test(exec_key_long SOURCES exec/key_test.c LABELS slow)
target_compile_definitions(exec_key_long PRIVATE FRESH_KEYS=10000000)
set_tests_properties(sched_host PROPERTIES LABELS native) # it forks beside other threads
