// C++ code for a C host to load. It brings libstdc++ with it, and crashes if memory from one
// allocator is given back to another.
#include <cstdlib>
#include <cxxabi.h>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <typeinfo>

extern "C" int plugin_run()
{
    std::ostringstream text;
    for (int i = 0; i < 1000; i++)
        text << std::string(100, 'x');
    try {
        throw std::runtime_error(text.str());
    } catch (const std::exception &error) {
        std::unique_ptr<char, decltype(&std::free)> name(
            abi::__cxa_demangle(typeid(error).name(), nullptr, nullptr, nullptr), std::free);
        return error.what() == text.str() && std::string(name.get()) == "std::runtime_error";
    }
}
