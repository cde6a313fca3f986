# The targets `package` (a .deb) and `package_source` (a source archive).

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The lanewheel authors")
set(CPACK_PACKAGE_DESCRIPTION
    "A timing wheel, a striped executor that keeps each key's work in order, and a node pool.")
set(CPACK_DEBIAN_PACKAGE_NAME liblanewheel-dev)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ${BUILD_SHARED_LIBS})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${BUILD_SHARED_LIBS})
set(CPACK_DEBIAN_PACKAGE_DEPENDS libc6-dev)
if(LANEWHEEL_ALLOCATOR STREQUAL "system")
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libjemalloc-dev")
endif()

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME lanewheel-${PROJECT_VERSION})
# These patterns see whole paths, and the checkout may itself lie under a folder called build.
set(special "[][+.*?()^$|\\]")
string(REGEX REPLACE "${special}" "\\\\\\0" checkout "${PROJECT_SOURCE_DIR}")
string(REGEX REPLACE "${special}" "\\\\\\0" this_build "${PROJECT_BINARY_DIR}")
set(CPACK_SOURCE_IGNORE_FILES
    "^${checkout}/\\.git(/|$)" "^${checkout}/build[^/]*/" "^${this_build}/" /__pycache__/)
set(CPACK_VERBATIM_VARIABLES ON)

include(CPack)
