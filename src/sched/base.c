/* The calls that need no scheduler. */
#include <string.h>

#include <lanewheel/base.h>
#include <lanewheel/version.h>

#include "os/machine.h"
#include "util/hash.h"

const char *lnw_version(void)
{
    return LNW_VERSION;
}

const char *lnw_strerror(lnw_status status)
{
    switch (status) {
    case LNW_OK:
        return "success";
    case LNW_RUNNING:
        return "a run is in progress";
    case LNW_EINVAL:
        return "invalid argument";
    case LNW_ENOMEM:
        return "out of memory, threads or descriptors";
    case LNW_EFULL:
        return "the scheduler is full";
    case LNW_EKEYFULL:
        return "the key is full";
    case LNW_EEXIST:
        return "the same unique work exists";
    case LNW_ESTALE:
        return "the handle is stale";
    case LNW_ESTOPPED:
        return "stopped";
    case LNW_ETIMEDOUT:
        return "timed out";
    case LNW_EDEADLK:
        return "a callback cannot wait for its own scheduler";
    case LNW_EFORKED:
        return "inherited across a fork";
    case LNW_EIO:
        return "the stream could not be written";
    }
    return "unknown status";
}

lnw_key lnw_key_of(const void *bytes, size_t length)
{
    length = bytes ? length : 0;
    uint64_t hash = hash_of(length);
    for (size_t done = 0; done < length; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, MIN_OF(length - done, sizeof word));
        hash += hash_of(hash ^ word);
    }
    return hash;
}
