foreach(name nodes decay reserve)
    lanewheel_add_test(pool_${name} SOURCES ${name}_test.c herd.c)
endforeach()
lanewheel_add_test(pool_stack SOURCES stack_test.c LIBRARY lanewheel_racy)
lanewheel_add_test(pool_threads SOURCES threads_test.c herd.c)
lanewheel_add_test(pool_burst SOURCES burst_test.c herd.c LABELS slow native)
lanewheel_add_test(pool_faults SOURCES faults_test.c herd.c scarcity.c)
target_link_options(pool_faults PRIVATE -Wl,--wrap=memory_alloc,--wrap=memory_free)

# Runs misuse.c under a checker, whose output must match `report` for each mistake, and only then.
function(add_checker_tests checker report)
    add_executable(pool_misuse_${checker} misuse.c)
    target_link_libraries(pool_misuse_${checker} PRIVATE lanewheel::lanewheel)
    foreach(mistake none use_after_put second_put)
        set(name pool_${checker}_${mistake})
        add_test(NAME ${name} COMMAND ${ARGN} $<TARGET_FILE:pool_misuse_${checker}> ${mistake})
        set_tests_properties(${name} PROPERTIES LABELS native)
        if(NOT mistake STREQUAL none)
            set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${report}")
        endif()
    endforeach()
endfunction()

# In a plain build only the program is instrumented, as when a user links an installed library.
if(NOT CMAKE_CROSSCOMPILING AND NOT LANEWHEEL_SANITIZE STREQUAL thread)
    add_checker_tests(asan "AddressSanitizer: use-after-poison")
    target_compile_options(pool_misuse_asan PRIVATE -fsanitize=address)
    target_link_options(pool_misuse_asan PRIVATE -fsanitize=address)
endif()

if(NOT CMAKE_CROSSCOMPILING AND NOT LANEWHEEL_SANITIZE)
    find_program(VALGRIND valgrind REQUIRED)
    add_checker_tests(valgrind "Invalid write|Unaddressable byte"
                      ${VALGRIND} --error-exitcode=1 --leak-check=full)
    target_link_options(pool_misuse_valgrind PRIVATE -Wl,--strip-debug) # it cannot read clang's
endif()
