# One thread and no clock, so the sanitizers and the emulator would only make it slow.
if(NOT LANEWHEEL_SANITIZE)
    lanewheel_add_test(policy_promises SOURCES promises_test.c machine.c LABELS native)
    # The same mixes each time. Run the program itself for others.
    set_tests_properties(policy_promises PROPERTIES ENVIRONMENT LANEWHEEL_SEED=1)
endif()
