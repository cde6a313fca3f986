/** @file
 *  All of lanewheel.
 */
#ifndef LANEWHEEL_LANEWHEEL_H
#define LANEWHEEL_LANEWHEEL_H

#include <lanewheel/base.h>
#include <lanewheel/config.h>
#include <lanewheel/group.h>
#include <lanewheel/job.h>
#include <lanewheel/pool.h>
#include <lanewheel/pool_cache.h>
#include <lanewheel/respool.h>
#include <lanewheel/sched.h>
#include <lanewheel/stats.h>
#include <lanewheel/task.h>
#include <lanewheel/timer.h>
#include <lanewheel/version.h>

#endif
