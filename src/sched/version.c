/* The version that the library was built as. */
#include <lanewheel/version.h>

const char *lnw_version(void)
{
    return LNW_VERSION;
}
