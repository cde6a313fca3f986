# Each test runs an example as a user would, and starts any server that it needs.

find_program(REDIS_SERVER redis-server REQUIRED)

add_library(example_harness STATIC child.c server.c)
target_link_libraries(example_harness PUBLIC test_support example_redis)
target_include_directories(example_harness PUBLIC "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(example_harness PRIVATE "REDIS_SERVER=\"${REDIS_SERVER}\"")

foreach(example closures keepalive webhooks event_loop virtual_time connection_pool
                stream_consumer kafka_consumer)
    set(test examples_${example})
    lanewheel_add_test(${test} SOURCES ${example}_test.c LIBRARY example_harness LABELS native)
    target_compile_definitions(${test} PRIVATE "EXAMPLE=\"$<TARGET_FILE:${example}>\"")
    add_dependencies(${test} ${example})
endforeach()
target_link_libraries(examples_kafka_consumer PRIVATE lanewheel::lanewheel PkgConfig::rdkafka)
