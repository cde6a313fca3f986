/* A page of metrics. Everything is read first, so a failure writes nothing. */
#include <pthread.h>

#include <lanewheel/stats.h>

#include "metrics/respool_metrics.h"
#include "metrics/sched_metrics.h"
#include "os/memory.h"

struct page {
    struct owners scheds, pools;
};

static bool allocate(struct owners *readings)
{
    if (readings->count > 0 && readings->count <= SIZE_MAX / readings->size)
        readings->first = memory_alloc(readings->count * readings->size);
    return readings->count == 0 || readings->first;
}

static void free_page(void *self)
{
    struct page *page = self;
    memory_free(page->scheds.first, page->scheds.count * page->scheds.size);
    memory_free(page->pools.first, page->pools.count * page->pools.size);
}

static lnw_status read_page(struct page *page, lnw_sched *const *scheds, lnw_respool *const *pools)
{
    lnw_status status = allocate(&page->scheds) && allocate(&page->pools) ? LNW_OK : LNW_ENOMEM;
    for (size_t i = 0; status == LNW_OK && i < page->scheds.count; i++)
        status = sched_metrics_read(scheds[i], (void *)owner_at(page->scheds, i));
    for (size_t i = 0; status == LNW_OK && i < page->pools.count; i++)
        status = respool_metrics_read(pools[i], (void *)owner_at(page->pools, i));
    if (status != LNW_OK)
        return status;
    return owners_are_distinct(page->scheds) && owners_are_distinct(page->pools) ? LNW_OK
                                                                                 : LNW_EINVAL;
}

static lnw_status write_page(const struct page *page, FILE *stream)
{
    if (page->scheds.count > 0)
        sched_metrics_write(page->scheds, stream);
    if (page->pools.count > 0)
        respool_metrics_write(page->pools, stream);
    return exposition_finish(stream);
}

/* A thread may be cancelled while it writes to the stream. */
static lnw_status write_and_free_page(struct page *page, FILE *stream)
{
    lnw_status status;
    pthread_cleanup_push(free_page, page);
    status = write_page(page, stream);
    pthread_cleanup_pop(true);
    return status;
}

lnw_status lnw_metrics_write_all(lnw_sched *const *scheds, size_t sched_count,
                                 lnw_respool *const *pools, size_t pool_count, FILE *stream)
{
    if (!stream || (!scheds && sched_count > 0) || (!pools && pool_count > 0))
        return LNW_EINVAL;
    struct page page = {{NULL, sched_count, sizeof(struct sched_reading)},
                        {NULL, pool_count, sizeof(struct respool_reading)}};
    lnw_status status = read_page(&page, scheds, pools);
    if (status == LNW_OK)
        return write_and_free_page(&page, stream);
    free_page(&page);
    return status;
}

lnw_status lnw_metrics_write(lnw_sched *sched, FILE *stream)
{
    return lnw_metrics_write_all(&sched, 1, NULL, 0, stream);
}

lnw_status lnw_respool_metrics_write(lnw_respool *pool, FILE *stream)
{
    return lnw_metrics_write_all(NULL, 0, &pool, 1, stream);
}
