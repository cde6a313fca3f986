lanewheel_add_test(metrics_tasks SOURCES tasks_test.c page.c)
lanewheel_add_test(metrics_text SOURCES text_test.c)
lanewheel_add_test(metrics_timeline SOURCES timeline_test.c)
lanewheel_add_test(metrics_trouble SOURCES trouble_test.c page.c)

if(LANEWHEEL_PROMTOOL)
    find_program(PROMTOOL promtool REQUIRED)
    lanewheel_add_test(metrics_alerts SOURCES alerts_test.c page.c)
    target_compile_definitions(metrics_alerts PRIVATE PROMTOOL="${PROMTOOL}"
                                                      RULES="${PROJECT_SOURCE_DIR}/docs/alerts.yml")
    target_compile_definitions(metrics_text PRIVATE PROMTOOL="${PROMTOOL}")
endif()
