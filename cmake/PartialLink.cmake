# How objects are joined into one, for the machine being built for:
#   lanewheel_partial_link      the command
#   lanewheel_partial_link_lto  what makes it optimise across files, if it can

separate_arguments(machine_flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
list(FILTER machine_flags INCLUDE REGEX "^(-m(32|64|arch=|abi=)|--target=|-fuse-ld=)")
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES "Clang")
    list(APPEND machine_flags --target=${CMAKE_C_COMPILER_TARGET})
endif()
# ARG1 is the compiler's own name after a wrapper, as in CC="ccache gcc".
separate_arguments(compiler_arguments NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1}")
set(lanewheel_partial_link "${CMAKE_C_COMPILER}" ${compiler_arguments} ${machine_flags} -r -nostdlib)

# Appends the flags to `list` if a partial link works with them.
function(lanewheel_append_if_it_links list)
    set(probe "${PROJECT_BINARY_DIR}/CMakeFiles/partial_link")
    file(WRITE "${probe}.c" "int probe = 1;\n")
    execute_process(COMMAND ${lanewheel_partial_link} ${ARGN} "${probe}.c" -o "${probe}.o"
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(NOT failed)
        set(${list} ${${list}} ${ARGN} PARENT_SCOPE)
    endif()
endfunction()

# lld cannot read gcc's bytecode, and mold's partial link mishandles it. So this one step uses GNU's
# linker, whichever one links the programs.
lanewheel_append_if_it_links(lanewheel_partial_link -fuse-ld=bfd)

set(lanewheel_partial_link_lto "")
if(CMAKE_C_COMPILER_ID STREQUAL "GNU") # the last flag asks for code, not bytecode
    lanewheel_append_if_it_links(lanewheel_partial_link_lto
                                 -flto -fPIC -flto-partition=one -flinker-output=nolto-rel)
else() # clang may lack its linker plug-in
    lanewheel_append_if_it_links(lanewheel_partial_link_lto -flto)
endif()
