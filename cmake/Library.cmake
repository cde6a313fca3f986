# The library. Its sources are compiled once and prelinked into one object, optimised across files,
# in which only the public names stay global. lanewheel_static and lanewheel_shared both wrap that
# object, and lanewheel::lanewheel is the one that BUILD_SHARED_LIBS picks. The same is done again,
# on libc's allocator, for code that dlopen() loads: lanewheel_plugin_static is lanewheel::plugin.

file(GLOB_RECURSE lanewheel_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/*.c")

# Gives `target` the library's sources and the flags that they need.
function(lanewheel_add_sources target)
    target_sources(${target} PRIVATE ${lanewheel_sources})
    target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}/include"
                                                "${PROJECT_SOURCE_DIR}/src")
    # The vectoriser merges loads of fields that were just stored singly, which stalls the CPU.
    target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize ${lanewheel_development_flags})
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64") # valgrind's macros know no other syntax
        target_compile_options(${target} PRIVATE -masm=att)
    endif()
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

# Joins `objects`, with lanewheel_allocator_object, into the file `output`.
function(lanewheel_prelink objects output)
    lanewheel_is_instrumented(${objects} instrumented)
    if(lanewheel_partial_link_lto AND NOT instrumented)
        target_compile_options(${objects} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-flto>)
    endif()
    add_custom_command(
        OUTPUT "${output}"
        COMMAND ${lanewheel_partial_link} ${lanewheel_partial_link_lto} -fno-tree-slp-vectorize
                "$<TARGET_OBJECTS:${objects}>" ${lanewheel_allocator_object} -o "${output}"
        COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=!lnw_je_*
                --keep-global-symbol=lnw_* "${output}"
        DEPENDS ${objects} "$<TARGET_OBJECTS:${objects}>" ${lanewheel_allocator_object}
        COMMENT "Prelinking ${objects}"
        COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

set(exports_file "${CMAKE_CURRENT_LIST_DIR}/exports.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${exports_file}")
file(STRINGS "${exports_file}" lanewheel_exports REGEX "^lnw_")

# Each shared object that holds the static library must use its own copy of every name: a mixture
# would give two pools the same cache. Linking with this object makes the names protected. The shared
# library does without, since a program that is not PIE cannot take a protected function's address.
list(TRANSFORM lanewheel_exports REPLACE ".+" "\".protected \\0\\\\n\"\n" OUTPUT_VARIABLE directives)
list(APPEND directives "\".type lnw_pool_caches, %tls_object\"\n")
list(JOIN directives "" directives)
file(CONFIGURE OUTPUT protection.c CONTENT "__asm__(\n@directives@);\n" @ONLY)
add_library(lanewheel_protection OBJECT EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/protection.c")
target_compile_options(lanewheel_protection PRIVATE -fno-lto)

function(lanewheel_add_static target object)
    set(protected "${PROJECT_BINARY_DIR}/${target}.o")
    set(inputs "${object}" "$<TARGET_OBJECTS:lanewheel_protection>")
    add_custom_command(
        OUTPUT "${protected}"
        COMMAND ${lanewheel_partial_link} ${inputs} -o "${protected}"
        DEPENDS lanewheel_protection ${inputs}
        VERBATIM)
    add_library(${target} STATIC "${protected}")
endfunction()

# Before 1.0, each minor version has its own ABI, and so its own soname and version node.
function(lanewheel_add_shared target object node)
    string(REGEX MATCH "^[0-9]+\\.[0-9]+" abi_version ${PROJECT_VERSION})
    set(map "${PROJECT_BINARY_DIR}/${target}.map")
    file(CONFIGURE OUTPUT "${map}" @ONLY
         CONTENT "@node@_@abi_version@ { global: @lanewheel_exports@; local: *; };\n")
    add_library(${target} SHARED "${object}")
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${abi_version}
                                               LINK_DEPENDS "${map}")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${map}" LINKER:-Bsymbolic)
endfunction()

# Makes NAME_objects, and from them NAME_static and NAME_shared.
function(lanewheel_add_libraries name)
    add_library(${name}_objects OBJECT EXCLUDE_FROM_ALL)
    lanewheel_add_sources(${name}_objects)
    # A parent project that names no build type still gets an optimised library.
    target_compile_options(${name}_objects PRIVATE -fno-semantic-interposition $<$<CONFIG:>:-O2>)

    set(object "${PROJECT_BINARY_DIR}/${name}.o")
    lanewheel_prelink(${name}_objects "${object}")
    add_custom_target(${name}_prelinked DEPENDS "${object}")
    add_dependencies(${name}_prelinked ${name}_objects)

    string(TOUPPER ${name} node)
    string(REPLACE _ - file_name ${name})
    lanewheel_add_static(${name}_static "${object}")
    lanewheel_add_shared(${name}_shared "${object}" ${node})
    foreach(target ${name}_static ${name}_shared)
        add_dependencies(${target} ${name}_prelinked)
        target_include_directories(${target} INTERFACE
                                   "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
        target_link_libraries(${target} PUBLIC ${lanewheel_system_libraries})
        set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} LINKER_LANGUAGE C
                                                   EXCLUDE_FROM_ALL ON)
    endforeach()
endfunction()

lanewheel_add_libraries(lanewheel)
target_link_libraries(lanewheel_objects PRIVATE lanewheel_allocator)
if(lanewheel_allocator_object) # jemalloc never deletes its pthread key, so it cannot be unloaded
    target_link_options(lanewheel_shared PRIVATE LINKER:-z,nodelete)
endif()

if(BUILD_SHARED_LIBS)
    set(lanewheel_target lanewheel_shared)
else()
    set(lanewheel_target lanewheel_static)
endif()
set_target_properties(${lanewheel_target} PROPERTIES EXPORT_NAME lanewheel EXCLUDE_FROM_ALL OFF)
add_library(lanewheel::lanewheel ALIAS ${lanewheel_target})

# dlopen() has no room for jemalloc's thread-local storage.
function(lanewheel_add_plugin_libraries)
    set(lanewheel_allocator_object "")
    set(lanewheel_system_libraries ${lanewheel_libc_libraries})
    lanewheel_add_libraries(lanewheel_plugin)
    target_compile_definitions(lanewheel_plugin_objects PRIVATE LANEWHEEL_ALLOCATOR_LIBC LNW_PLUGIN)
    target_compile_definitions(lanewheel_plugin_static INTERFACE LNW_PLUGIN)
    target_compile_definitions(lanewheel_plugin_shared INTERFACE LNW_PLUGIN)
    set_target_properties(lanewheel_plugin_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    set_target_properties(lanewheel_plugin_static PROPERTIES EXPORT_NAME plugin)
    add_library(lanewheel::plugin ALIAS lanewheel_plugin_static)
endfunction()

lanewheel_add_plugin_libraries()
