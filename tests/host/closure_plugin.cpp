// A plug-in on the C++ layer. One unique symbol in it would keep it loaded for ever.
#include <lanewheel/lanewheel.hpp>

// Its type has linkage, and so has all that the layer makes from it.
struct find_release {
    int *release;
    void operator()() const
    {
        *release = RELEASE;
    }
};

extern "C" int plugin_run()
{
    int release = 0;
    lnw::scheduler().submit(1, find_release{&release});
    return release;
}
