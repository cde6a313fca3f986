# Each example is the file of its name, to read and copy. What only stages it is in scaffold/.

find_package(PkgConfig REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.66)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET GLOBAL hiredis)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka>=1.4)

add_library(example_scaffold STATIC scaffold/must.c scaffold/system.c)
target_link_libraries(example_scaffold PUBLIC lanewheel::lanewheel -lpthread)

add_library(example_redis STATIC scaffold/redis.c)
target_link_libraries(example_redis PUBLIC PkgConfig::hiredis)

function(add_example name)
    cmake_parse_arguments(PARSE_ARGV 1 example "" "" "SCAFFOLD;LIBRARIES")
    add_executable(${name} ${name}.c ${example_SCAFFOLD})
    target_link_libraries(${name} PRIVATE example_scaffold ${example_LIBRARIES})
endfunction()

add_example(keepalive SCAFFOLD scaffold/clients.c scaffold/tally.c)
add_example(webhooks SCAFFOLD scaffold/receiver.c LIBRARIES PkgConfig::curl)
add_example(event_loop LIBRARIES PkgConfig::uv)
add_example(virtual_time)
add_example(connection_pool LIBRARIES example_redis)
add_example(stream_consumer LIBRARIES example_redis)
add_example(kafka_consumer LIBRARIES PkgConfig::rdkafka)

enable_language(CXX)
add_executable(closures closures.cpp)
target_compile_features(closures PRIVATE cxx_std_17)
target_link_libraries(closures PRIVATE lanewheel::lanewheel)
