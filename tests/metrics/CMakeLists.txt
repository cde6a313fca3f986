find_program(PROMTOOL promtool REQUIRED)

lanewheel_add_test(metrics_text SOURCES text_test.c)
target_compile_definitions(metrics_text PRIVATE PROMTOOL="${PROMTOOL}")
