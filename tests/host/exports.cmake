# Checks that cmake/exports.txt lists just the names that the headers mark LNW_API.

get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
file(STRINGS "${root}/cmake/exports.txt" listed REGEX "^lnw_")

set(declared "")
file(GLOB headers "${root}/include/lanewheel/*.h")
foreach(header IN LISTS headers)
    file(READ "${header}" text)
    string(REGEX MATCHALL "\nLNW_API [^;(]*" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".*(lnw_[a-z0-9_]+).*" "\\1")
    list(APPEND declared ${declarations})
endforeach()

set(unlisted ${declared})
set(undeclared ${listed})
list(REMOVE_ITEM unlisted ${listed})
list(REMOVE_ITEM undeclared ${declared})
if(unlisted OR undeclared)
    message(FATAL_ERROR "In cmake/exports.txt, add [${unlisted}] and remove [${undeclared}]")
endif()
