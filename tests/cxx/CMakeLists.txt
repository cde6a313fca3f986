# The C++ layer, under the warnings that its users may have on.

if(CMAKE_CROSSCOMPILING)
    return()
endif()

enable_language(CXX)
lanewheel_add_test(cxx_layer SOURCES layer_test.cpp)
set_target_properties(cxx_layer PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_compile_options(cxx_layer PRIVATE -Wshadow -Wconversion -Wnon-virtual-dtor)
target_link_options(cxx_layer PRIVATE LINKER:--wrap=_Znwm)
