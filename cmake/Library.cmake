# The library. Its sources are compiled once and prelinked into one object, optimised across files,
# in which only the public names stay global. lanewheel_static and lanewheel_shared both wrap that
# object, and lanewheel::lanewheel is the one that BUILD_SHARED_LIBS picks.

include(CheckCSourceCompiles)

file(GLOB_RECURSE lanewheel_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/*.c")

# Gives `target` the library's sources and the flags that they need.
function(lanewheel_add_sources target)
    target_sources(${target} PRIVATE ${lanewheel_sources})
    target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}/include"
                                                "${PROJECT_SOURCE_DIR}/src")
    # The vectoriser merges loads of fields that were just stored singly, which stalls the CPU.
    target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize ${lanewheel_development_flags})
    set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden
                                               POSITION_INDEPENDENT_CODE ON)
endfunction()

# Sets `out` if the build counts lines or sanitizes. gcc would lose that in link-time optimisation.
function(lanewheel_is_instrumented target out)
    string(TOUPPER "${CMAKE_BUILD_TYPE}" config)
    get_target_property(options ${target} COMPILE_OPTIONS)
    string(REGEX MATCH "-fsanitize|--coverage|-fprofile" found
           "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${config}} ${options}")
    set(${out} "${found}" PARENT_SCOPE)
endfunction()

function(lanewheel_prelink objects output)
    set(CMAKE_REQUIRED_FLAGS -flto) # clang may lack its linker plug-in
    check_c_source_compiles("int main(void) { return 0; }" LANEWHEEL_HAVE_LTO)
    lanewheel_is_instrumented(${objects} instrumented)
    if(LANEWHEEL_HAVE_LTO AND NOT instrumented)
        target_compile_options(${objects} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-flto>)
    endif()

    set(lto $<$<BOOL:${LANEWHEEL_HAVE_LTO}>:-flto> -fno-tree-slp-vectorize)
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        list(APPEND lto -fPIC -flto-partition=one -flinker-output=nolto-rel) # code, not bytecode
    endif()
    add_custom_command(
        OUTPUT "${output}"
        COMMAND ${lanewheel_partial_link} ${lto} "$<TARGET_OBJECTS:${objects}>"
                ${lanewheel_allocator_object} -o "${output}"
        COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=!lnw_je_*
                --keep-global-symbol=lnw_* "${output}"
        DEPENDS ${objects} "$<TARGET_OBJECTS:${objects}>" ${lanewheel_allocator_object}
        COMMENT "Prelinking lanewheel"
        COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

add_library(lanewheel_objects OBJECT)
lanewheel_add_sources(lanewheel_objects)
target_link_libraries(lanewheel_objects PRIVATE lanewheel_allocator)
# A parent project that names no build type still gets an optimised library.
target_compile_options(lanewheel_objects PRIVATE -fno-semantic-interposition $<$<CONFIG:>:-O2>)

set(lanewheel_object "${PROJECT_BINARY_DIR}/lanewheel.o")
lanewheel_prelink(lanewheel_objects "${lanewheel_object}")
add_custom_target(lanewheel_prelinked DEPENDS "${lanewheel_object}")
add_dependencies(lanewheel_prelinked lanewheel_objects)

foreach(kind STATIC SHARED)
    string(TOLOWER lanewheel_${kind} target)
    add_library(${target} ${kind} "${lanewheel_object}")
    add_dependencies(${target} lanewheel_prelinked)
    target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
    target_link_libraries(${target} PUBLIC ${lanewheel_system_libraries})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME lanewheel LINKER_LANGUAGE C
                                               EXCLUDE_FROM_ALL ON)
endforeach()

# Before 1.0, each minor version has its own ABI.
string(REGEX MATCH "^[0-9]+\\.[0-9]+" abi_version ${PROJECT_VERSION})
set(symbol_map "${CMAKE_CURRENT_LIST_DIR}/lanewheel.map")
set_target_properties(lanewheel_shared PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${abi_version}
    LINK_DEPENDS "${symbol_map}")
# nodelete: a thread that exits after dlclose() still runs the library's destructor for its caches.
target_link_options(lanewheel_shared PRIVATE
    "LINKER:--version-script=${symbol_map}" LINKER:-Bsymbolic-functions LINKER:-z,nodelete)

if(BUILD_SHARED_LIBS)
    set(lanewheel_target lanewheel_shared)
else()
    set(lanewheel_target lanewheel_static)
endif()
set_target_properties(${lanewheel_target} PROPERTIES EXPORT_NAME lanewheel EXCLUDE_FROM_ALL OFF)
add_library(lanewheel::lanewheel ALIAS ${lanewheel_target})
