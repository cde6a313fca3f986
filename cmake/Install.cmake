# What `cmake --install` puts in a prefix. Nothing in it names the prefix, so it may be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set_target_properties(lanewheel_plugin_static lanewheel_plugin_shared PROPERTIES EXCLUDE_FROM_ALL OFF)
# It is for bindings to load by name. With a link named .so, -l would prefer it to the archive.
install(TARGETS lanewheel_plugin_shared LIBRARY NAMELINK_SKIP)
install(TARGETS ${lanewheel_target} lanewheel_plugin_static EXPORT lanewheel
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/lanewheel TYPE INCLUDE)

set(notices "${CMAKE_INSTALL_DATAROOTDIR}/doc/lanewheel")
install(FILES LICENSE DESTINATION "${notices}")
if(LANEWHEEL_ALLOCATOR STREQUAL "jemalloc")
    install(FILES LICENSE.jemalloc DESTINATION "${notices}")
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/lanewheel")
install(EXPORT lanewheel NAMESPACE lanewheel:: FILE lanewheel-targets.cmake
        DESTINATION "${package_dir}")
write_basic_package_version_file(lanewheel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/lanewheel-config.cmake "${PROJECT_BINARY_DIR}/lanewheel-config-version.cmake"
        DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" pc_to_prefix "${pc_to_prefix}")
file(RELATIVE_PATH prefix_to_includedir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH prefix_to_libdir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")

function(lanewheel_install_pc pc_name pc_definitions)
    list(JOIN ARGN " " pc_libraries)
    configure_file(cmake/lanewheel.pc.in ${pc_name}.pc @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/${pc_name}.pc"
            DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

lanewheel_install_pc(lanewheel "" ${lanewheel_system_libraries})
lanewheel_install_pc(lanewheel-plugin -DLNW_PLUGIN ${lanewheel_libc_libraries})
