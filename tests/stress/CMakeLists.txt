# Tests that go looking for trouble: a model, a storm, faults, bursts and misuse.

set(fault_sources faults.c require.c)
set(storm_sources
    storm.c calls.c callbacks.c loans.c books.c refusals.c stream.c jolts.c ${fault_sources})

lanewheel_add_test(stress_model SOURCES model_test.c model.c bucket.c require.c)
lanewheel_add_test(stress_misuse SOURCES misuse_test.c)
lanewheel_add_test(stress_storm SOURCES storm_test.c ${storm_sources} LIBRARY lanewheel_racy)

# An emulator ignores the address-space limit, and its own memory counts as resident.
lanewheel_add_test(stress_faults SOURCES faults_test.c ${fault_sources} LABELS native)
lanewheel_add_test(stress_memory SOURCES memory_test.c require.c LABELS native)
target_compile_definitions(stress_memory PRIVATE BURST_TIMERS=500000)
if(NOT LANEWHEEL_SANITIZE)
    lanewheel_add_test(stress_memory_full SOURCES memory_test.c require.c LABELS native slow)
    target_compile_definitions(stress_memory_full PRIVATE BURST_TIMERS=10000000)
endif()

# scripts/soak runs this one.
add_executable(stress_soak soak.c ${storm_sources})
target_link_libraries(stress_soak PRIVATE test_support lanewheel_racy)

foreach(target stress_storm stress_faults stress_soak)
    target_link_options(${target} PRIVATE
        LINKER:--wrap=memory_alloc,--wrap=memory_free,--wrap=pthread_create)
endforeach()
