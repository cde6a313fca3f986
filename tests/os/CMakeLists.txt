foreach(name check clock cpus file machine memory thread)
    lanewheel_add_test(os_${name} SOURCES ${name}_test.c)
endforeach()
target_compile_definitions(os_cpus PRIVATE CGROUP_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/cgroups")

lanewheel_add_test(os_clock_long SOURCES clock_test.c LABELS slow native)
target_compile_definitions(os_clock_long PRIVATE READINGS=100000000 IDLE_MS=5000)
