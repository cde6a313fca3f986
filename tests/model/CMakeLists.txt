# Weak-memory model checks. checker/model.h says how they work, and checker/main.cpp how to run one.

enable_language(CXX)
find_path(RELACY_INCLUDE_DIR relacy/relacy.hpp REQUIRED)
# clang leaves the copying of structs to the sanitizer's runtime, where the checker cannot see it.
if(NOT CMAKE_C_COMPILER_ID STREQUAL "GNU" OR LANEWHEEL_SANITIZE)
    message(FATAL_ERROR "The model checks need gcc, and no sanitizer")
endif()

add_library(model_checker OBJECT
    checker/atomics.cpp checker/main.cpp checker/shadow.cpp checker/threads.cpp)
target_compile_features(model_checker PRIVATE cxx_std_17)
target_include_directories(model_checker SYSTEM PRIVATE "${RELACY_INCLUDE_DIR}")
# A fortified longjmp() refuses to switch between Relacy's fibers.
target_compile_options(model_checker PRIVATE -O2 -U_FORTIFY_SOURCE)

# C that runs in the checker.
add_library(model_shim INTERFACE)
target_include_directories(model_shim INTERFACE checker
    "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
target_include_directories(model_shim SYSTEM INTERFACE checker/shim)
target_compile_options(model_shim INTERFACE -O1 -g)
foreach(call pthread_self pthread_mutex_lock pthread_mutex_unlock)
    target_link_options(model_shim INTERFACE LINKER:--wrap=${call})
endforeach()

add_library(model_system OBJECT checker/os.c checker/pool.c)
target_link_libraries(model_system PRIVATE model_shim)

set(sources ${lanewheel_sources})
list(FILTER sources INCLUDE REGEX "/src/((util|exec|timer|sched)/[^/]*|os/(alarm|event|lock)\\.c)$")
add_library(model_library STATIC ${sources})
target_link_libraries(model_library PUBLIC model_shim)
target_compile_options(model_library PUBLIC -fsanitize=thread)
target_compile_options(model_library PRIVATE -include weak.h)
set_target_properties(model_library PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # for clang-tidy's sake

# model_check(NAME EXECUTIONS WEAKENING...)
# checks/NAME.c must pass as the source stands, and fail under each weakening, taken alone.
# A weakening reads "FUNCTION OPERATION OBJECT ORDER".
function(model_check name executions)
    add_executable(model_${name} checks/${name}.c)
    target_link_libraries(model_${name} PRIVATE model_checker model_system model_library)
    target_link_options(model_${name} PRIVATE -no-pie) # so that addr2line knows a race's addresses
    set(tests model_${name})
    add_test(NAME ${tests} COMMAND model_${name} ${executions})
    # A search ends at its first fault, so room to spare costs nothing.
    math(EXPR executions "${executions} * 10")
    foreach(weakening IN LISTS ARGN)
        string(REPLACE " " ";" arguments "${weakening}")
        string(REPLACE " " "." test "model_${name} ${weakening}")
        add_test(NAME ${test} COMMAND model_${name} ${executions} ${arguments})
        list(APPEND tests ${test})
    endforeach()
    set_tests_properties(${tests} PROPERTIES LABELS "model;slow" TIMEOUT 300)
endfunction()

model_check(stack 30000
    "stack_push cas head relaxed"
    "stack_pop load head relaxed"
    "stack_pop cas head relaxed")
model_check(queue 30000
    "queue_publish store published relaxed"
    "queue_refresh load published relaxed"
    "queue_extend exchange spare relaxed"
    "offer_spare exchange spare acquire")
model_check(lock 30000
    "lock_try exchange held relaxed"
    "lock_try exchange held acq_rel"
    "lock_release store held relaxed"
    "lock_is_held load held acquire")
model_check(event 30000
    "event_read load word relaxed"
    "event_wait cas word relaxed"
    "event_signal cas word relaxed")
model_check(admission 50000
    "admission_count_end store ended relaxed"
    "total_ended load ended relaxed"
    "admission_room load granted relaxed"
    "grant add granted relaxed"
    "call_in store era relaxed"
    "is_plainly_full load era relaxed")
model_check(stripe_wake 10000
    "stripe_announce exchange attended acquire"
    "stripe_rest exchange attended release")
model_check(timer_wake 10000
    "announce store next_wake release"
    "announce store long_sleep release"
    "inboxes_wake_for_deadline load next_wake acquire"
    "inboxes_wake_for_release load long_sleep acquire"
    "lock_is_held load held acquire")
model_check(timer_sink 20000
    "loop_wake_by load next_wake acquire"
    "begin_sleep load wake_by acquire"
    "time_lower load time acquire"
    "ends_are_all_posted load phase relaxed"
    "inbox_note_news load is_active acquire"
    "inbox_deactivate store is_active release"
    "inboxes_next_active load word acquire"
    "timer_unlock store word relaxed")
model_check(timer_race 12000
    "timer_try_lock cas word relaxed"
    "timer_unlock store word relaxed"
    "timer_set_deadline store deadline relaxed"
    "timers_remaining load deadline relaxed")
model_check(timer_stop 6000
    "timers_stop store scan_wanted relaxed"
    "consider_scan exchange scan_wanted relaxed"
    "timer_read load word relaxed")
model_check(takeover 6000
    "lock_release store held relaxed")
model_check(completion 8000
    "in_flight_leave add count relaxed"
    "in_flight_await load count relaxed")
model_check(call_tails 5000
    "in_flight_leave add count relaxed")
model_check(full 4000
    "event_signal cas word relaxed")
model_check(caller 8000
    "lock_release store held relaxed")
model_check(registry 12000
    "spend store count relaxed"
    "rider_reap load count relaxed"
    "rider_decided store decided relaxed"
    "find_twin load decided relaxed")
model_check(resize 3000
    "find_vacancy store newest relaxed"
    "crew_workers load newest relaxed")
model_check(drivers 2000
    "sched_begin_wait exchange driven relaxed"
    "sched_end_wait store driven relaxed")
model_check(mixture 6000
    "queue_publish store published relaxed")
model_check(no_memory 2000
    "lock_release store held relaxed")

set(sources ${lanewheel_sources})
list(FILTER sources INCLUDE REGEX "/src/resource/")
add_library(model_resource_pool STATIC ${sources})
set_target_properties(model_resource_pool PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(model_resource_pool PUBLIC model_library)

model_check(respool 60000
    "slot_swap cas word acquire"
    "slot_swap cas word release"
    "table_add store count relaxed"
    "table_count load count relaxed"
    "try_leave_unlocked cas in_flight relaxed"
    "update_has_waiters add in_flight relaxed")
model_check(respool_maintenance 30000
    "hints_void add epoch relaxed"
    "hints_epoch load epoch relaxed"
    "leaks_note_place store line relaxed"
    "report load line relaxed"
    "leaks_scan exchange scanning relaxed"
    "leaks_scan store scanning relaxed"
    "release add references relaxed")
foreach(check model_respool model_respool_maintenance)
    target_sources(${check} PRIVATE checks/respool_support.c)
    target_link_libraries(${check} PRIVATE model_resource_pool)
endforeach()
