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
target_compile_definitions(model_shim INTERFACE LANEWHEEL_CHECKS FREE_LIST_BATCH=2
    STUCK_FEWEST_BUCKETS=1)
foreach(call check_fail pthread_self pthread_mutex_lock pthread_mutex_unlock)
    target_link_options(model_shim INTERFACE LINKER:--wrap=${call})
endforeach()

add_library(model_system OBJECT checker/os.c checker/pool.c
    "${PROJECT_SOURCE_DIR}/src/os/check.c")
target_link_libraries(model_system PRIVATE model_shim)

set(sources ${lanewheel_sources})
list(FILTER sources INCLUDE REGEX "/src/((util|exec|timer|sched)/[^/]*|os/(alarm|event|lock)\\.c)$")
add_library(model_library STATIC ${sources})
target_link_libraries(model_library PUBLIC model_shim)
target_compile_options(model_library PUBLIC -fsanitize=thread)
target_compile_options(model_library PRIVATE -include weak.h)
set_target_properties(model_library PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # for clang-tidy's sake

function(model_program target)
    add_executable(${target} ${ARGN})
    target_link_libraries(${target} PRIVATE model_checker model_system model_library)
    target_link_options(${target} PRIVATE -no-pie) # so that addr2line knows a race's addresses
endfunction()

# model_check(NAME EXECUTIONS WEAKENING...)
# checks/NAME.c must pass as the source stands, and fail under each weakening, taken alone.
# A weakening reads "FUNCTION OPERATION OBJECT ORDER".
function(model_check name executions)
    model_program(model_${name} checks/${name}.c)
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

# For a protocol that rests on a lock, and so has no ordering of its own to weaken.
# checks/NAME.c must fail once sed has replaced `right` with `wrong` in a copy of src/`file`.
function(model_fault name fault file right wrong)
    set(target model_${name}_${fault})
    set(source "${PROJECT_SOURCE_DIR}/src/${file}")
    add_custom_command(OUTPUT ${target}.c DEPENDS "${source}" VERBATIM
        COMMAND sed "s~${right}~${wrong}~" "${source}" > ${target}.c)
    model_program(${target} checks/${name}.c ${target}.c)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    add_test(NAME ${target} COMMAND ${target} 50000 planted)
    set_tests_properties(${target} PROPERTIES LABELS "model;slow" TIMEOUT 300)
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
    "advance cas word relaxed")
model_check(admission 50000
    "admission_count_end store ended relaxed"
    "total_ended load ended relaxed"
    "admission_room load granted relaxed"
    "grant add granted relaxed"
    "revoke_credits store sequence relaxed"
    "is_full_unlocked load sequence relaxed")
model_check(stripe_wake 10000
    "ingress_rearm store notified release"
    "ingress_must_notify load notified acquire"
    "lock_is_held load held acquire")
model_check(timer_wake 10000
    "inboxes_set_next_wake store next_wake release"
    "inboxes_set_next_wake store long_sleep release"
    "inboxes_next_wake load next_wake acquire"
    "inboxes_wake_for_release load long_sleep acquire"
    "lock_is_held load held acquire")
model_check(timer_sink 20000
    "inboxes_next_wake load next_wake acquire"
    "begin_sleep load wake_by acquire"
    "time_lower load time acquire"
    "ends_are_all_posted load phase relaxed"
    "inbox_note_change load is_active acquire"
    "deactivate store is_active release"
    "inboxes_next_active load word acquire"
    "timer_unlock store word relaxed")
model_check(timer_race 12000
    "timer_try_lock cas word relaxed"
    "timer_unlock store word relaxed"
    "timer_set_deadline store deadline relaxed"
    "timers_remaining load deadline relaxed")
model_check(timer_stop 6000
    "request_scan store scan_wanted relaxed"
    "inboxes_take_scan_request exchange scan_wanted relaxed"
    "timer_read load word relaxed")
model_check(takeover 6000)
model_fault(takeover free_key exec/stripe.c
    "run_show(run, 1)" "run->lane->is_running = false")
model_fault(takeover eager_timer exec/pick.c
    "(lane->is_running || lane->timers.last)" "lane->timers.last")
model_check(completion 8000
    "in_flight_leave add count relaxed"
    "in_flight_await load count relaxed")
model_check(call_tails 5000
    "in_flight_leave add count relaxed")
model_check(full 4000
    "advance cas word relaxed")
model_check(caller 8000)
model_fault(caller own_release exec/submit.c
    "run->budget = 0" "run->budget = 1")
model_check(ingress_tables 12000
    "ingress_list_ended cas ended relaxed"
    "ingress_reclaim exchange ended relaxed"
    "extras_lift_claim store claim_is_lifted relaxed"
    "claim_stands cas claim_is_lifted relaxed")
model_check(resize 3000
    "find_vacancy store count relaxed"
    "workers_count load count relaxed")
model_check(worker_pool 12000
    "pool_ready_word load [kind] acquire"
    "pool_mark_ready or [kind] acq_rel"
    "read_count load count acquire"
    "add_count add count acq_rel")
model_fault(worker_pool wakes_retired exec/worker_pool.c
    "if (assign(pool, idler, role))" "if (assign(pool, idler, role) || true)")
model_check(compute_slots 3000)
model_fault(compute_slots never_left exec/dispatch.c
    "pool_leave_compute_slot(dispatcher->pool)" "(void)dispatcher")
model_fault(compute_slots taken_twice exec/worker_pool.c
    "seen < read_count(&pool->compute_slots)" "true")
model_check(monitor 6000
    "pool_stop_watching store watched release"
    "pool_watch load watched acquire"
    "pool_start_watching store watched release"
    "pool_is_watched load watched acquire")
model_fault(monitor slot_stays_lost exec/dispatch.c
    "if (slot & SLOT_LOST)" "if (false)")
model_check(deadlines 6000
    "stripe_wake_by store wake_at release"
    "stripe_wake_if_due load wake_at acquire"
    "stripe_unlock_and_follow_up load has_deadlines acquire"
    "stripes_wake_if_due exchange has_deadlines acq_rel")
model_check(turn 8000
    "counters_add_end_in_turn add ended_unlocked release"
    "total_ended load also_ended acquire"
    "backpressure_is_asked load room_wanted acquire"
    "backpressure_ask or room_wanted acq_rel"
    "flush_announce store is_free relaxed"
    "stripe_remove_flush_mark load is_free relaxed")
model_fault(turn goes_on exec/key_state.c
    "ends_turn, true" "ends_turn, false")
model_check(pokes 10000
    "extras_poke cas state relaxed"
    "extras_poke cas pokes relaxed"
    "mailbox_take exchange pokes relaxed"
    "extras_watch or state relaxed"
    "mailbox_next and state relaxed"
    "escapes_drop cas drop_state relaxed"
    "ingress_drop store drop_state relaxed"
    "group_release add references relaxed")
model_fault(pokes early_free exec/job.c
    "return !(state & EXTRAS_POKED)" "return state || true")
model_check(interrupts 10000
    "stripe_count_interruptible add interruptible acq_rel"
    "stripe_has_interruptible load interruptible acquire"
    "stripe_wake_by load wake_at acquire")
model_fault(interrupts early_release exec/key_state.c
    " || lane->interrupt != INTERRUPT_NONE" "")
model_check(close_key 6000
    "settle_barrier exchange barrier relaxed")
model_fault(close_key no_barrier exec/key_state.c
    "== BARRIER_PASSED" "!= BARRIER_UNWANTED")
model_check(last_job 6000
    "order_ends add finish_checks relaxed")
model_check(room 8000
    "backpressure_ask load room_wanted acquire"
    "check exchange wants_room acq_rel"
    "dispose load wants_room acquire")
model_check(stuck_keys 30000
    "insert store used relaxed"
    "used_of load used relaxed"
    "move_buckets store table release"
    "current_table load table acquire"
    "stuck_keys_await store flag release"
    "stuck_keys_remove load flag acquire")
model_check(stuck_room 8000)
model_fault(stuck_room no_second_try exec/submit.c
    "is_first = !submit->has_asked_as_stuck" "is_first = false")
model_check(merge 4000
    "extras_begin exchange claim_is_lifted relaxed"
    "claim_stands cas claim_is_lifted acquire")
model_check(embedded 4000
    "pool_end_drive store is_driven release"
    "pool_wake load is_driven acquire")
model_check(drivers 2000
    "sched_begin_wait exchange driven relaxed"
    "sched_end_wait store driven relaxed")
model_check(mixture 15000
    "queue_publish store published relaxed")
model_check(no_memory 4000)
model_fault(no_memory clock_stands exec/stripe.c
    "lacks_memory, true" "lacks_memory, false")
model_fault(no_memory no_return exec/stripe.c
    "MEMORY_PAUSE))" "LNW_NEVER))")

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
