# What LANEWHEEL_ALLOCATOR adds to the library:
#   lanewheel_allocator         an interface target with what src/os/memory.c compiles with
#   lanewheel_allocator_object  an object file that goes inside the library, if any
#   lanewheel_system_libraries  what a program links beside the library
#   lanewheel_libc_libraries    the part of that which every allocator needs

add_library(lanewheel_allocator INTERFACE)
set(lanewheel_allocator_object "")
set(lanewheel_libc_libraries -lpthread -lm)
set(lanewheel_system_libraries ${lanewheel_libc_libraries})

# Sets `out` to the path of one of jemalloc's libraries.
function(lanewheel_use_jemalloc out)
    find_path(LANEWHEEL_JEMALLOC_INCLUDE_DIR jemalloc/jemalloc.h)
    find_library(${out} NAMES ${ARGN})
    mark_as_advanced(LANEWHEEL_JEMALLOC_INCLUDE_DIR ${out})
    if(NOT LANEWHEEL_JEMALLOC_INCLUDE_DIR OR NOT ${out})
        message(FATAL_ERROR "jemalloc is missing. Install it (Debian and Ubuntu: libjemalloc-dev), "
                            "or do without it: -DLANEWHEEL_ALLOCATOR=libc")
    endif()
    target_include_directories(lanewheel_allocator SYSTEM INTERFACE
                               "${LANEWHEEL_JEMALLOC_INCLUDE_DIR}")
endfunction()

# A distribution's jemalloc defines malloc, so linking it would take over the host's. This copy
# keeps only the entry points that the library calls, under names of its own. Its three sources of
# settings are renamed too, and src/os/memory.c supplies them.
function(lanewheel_copy_jemalloc archive object)
    set(entry_points mallocx sdallocx mallctl malloc_conf secure_getenv readlink)
    list(TRANSFORM entry_points PREPEND -u OUTPUT_VARIABLE pull)
    list(TRANSFORM entry_points PREPEND --keep-global-symbol= OUTPUT_VARIABLE keep)
    list(TRANSFORM entry_points REPLACE ".+" "--redefine-sym=\\0=lnw_je_\\0" OUTPUT_VARIABLE rename)
    add_custom_command(
        OUTPUT "${object}"
        COMMAND ${lanewheel_partial_link} ${pull} "${archive}" -o "${object}"
        # In one call, GNU's objcopy would rename first and LLVM's last.
        COMMAND "${CMAKE_OBJCOPY}" ${keep} "${object}"
        COMMAND "${CMAKE_OBJCOPY}" ${rename} "${object}"
        DEPENDS "${archive}"
        COMMENT "Making a private copy of jemalloc"
        VERBATIM)
endfunction()

if(LANEWHEEL_ALLOCATOR STREQUAL "jemalloc")
    lanewheel_use_jemalloc(LANEWHEEL_JEMALLOC_ARCHIVE libjemalloc_pic.a libjemalloc.a)
    set(lanewheel_allocator_object "${PROJECT_BINARY_DIR}/jemalloc.o")
    lanewheel_copy_jemalloc("${LANEWHEEL_JEMALLOC_ARCHIVE}" "${lanewheel_allocator_object}")
    add_custom_target(lanewheel_jemalloc DEPENDS "${lanewheel_allocator_object}")
    add_dependencies(lanewheel_allocator lanewheel_jemalloc)
    target_compile_definitions(lanewheel_allocator INTERFACE LANEWHEEL_ALLOCATOR_PRIVATE)
    list(APPEND lanewheel_system_libraries -ldl)
elseif(LANEWHEEL_ALLOCATOR STREQUAL "system")
    lanewheel_use_jemalloc(LANEWHEEL_JEMALLOC_LIBRARY jemalloc)
    target_compile_definitions(lanewheel_allocator INTERFACE LANEWHEEL_ALLOCATOR_SYSTEM)
    # The program itself must load jemalloc ahead of libc, even if it never calls malloc: otherwise
    # C++ code that it loads later gets new from one and free from the other.
    list(APPEND lanewheel_system_libraries
         "-Wl,--push-state,--no-as-needed,${LANEWHEEL_JEMALLOC_LIBRARY},--pop-state")
elseif(LANEWHEEL_ALLOCATOR STREQUAL "libc")
    target_compile_definitions(lanewheel_allocator INTERFACE LANEWHEEL_ALLOCATOR_LIBC)
else()
    message(FATAL_ERROR "LANEWHEEL_ALLOCATOR is jemalloc, system or libc, not ${LANEWHEEL_ALLOCATOR}")
endif()
