/** @file
 *  Which lanewheel this is. Before 1.0, a new minor version may change the API and the ABI.
 */
#ifndef LANEWHEEL_VERSION_H
#define LANEWHEEL_VERSION_H

#include <lanewheel/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LNW_VERSION_MAJOR 0 /**< The first of the three numbers. */
#define LNW_VERSION_MINOR 2 /**< The second. */
#define LNW_VERSION_PATCH 0 /**< The third. */

/** @cond PRIVATE */
#define LNW_QUOTE_VERSION(major, minor, patch) #major "." #minor "." #patch
#define LNW_SPELL_VERSION(major, minor, patch) LNW_QUOTE_VERSION(major, minor, patch)
/** @endcond */

/** The version of these headers as a string, such as "1.2.3". */
#define LNW_VERSION LNW_SPELL_VERSION(LNW_VERSION_MAJOR, LNW_VERSION_MINOR, LNW_VERSION_PATCH)

/** The ::LNW_VERSION of the library that the program runs with. */
LNW_API const char *lnw_version(void);

#ifdef __cplusplus
}
#endif

#endif
