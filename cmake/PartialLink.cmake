# lanewheel_partial_link: the command that joins objects into one, for the machine being built for.

separate_arguments(machine_flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
list(FILTER machine_flags INCLUDE REGEX "^(-m(32|64|arch=|abi=)|--target=|-fuse-ld=)")
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES "Clang")
    list(APPEND machine_flags --target=${CMAKE_C_COMPILER_TARGET})
endif()
# ARG1 is the compiler's own name after a wrapper, as in CC="ccache gcc".
separate_arguments(compiler_arguments NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1}")
set(lanewheel_partial_link "${CMAKE_C_COMPILER}" ${compiler_arguments} ${machine_flags} -r -nostdlib)
