/* Borrowing from apr_reslist, with no time to live and no timeout. */
#include <apr_general.h>
#include <apr_reslist.h>

#include "borrow/adapter.h"

static apr_reslist_t *list;

static apr_status_t create(void **resource, void *user, apr_pool_t *pool)
{
    (void)user;
    (void)pool;
    *resource = resource_make();
    return APR_SUCCESS;
}

static apr_status_t destroy(void *resource, void *user, apr_pool_t *pool)
{
    (void)resource;
    (void)user;
    (void)pool;
    return APR_SUCCESS;
}

void resources_start(size_t count)
{
    apr_pool_t *pool;
    int size = (int)count;
    CHECK(apr_initialize() == APR_SUCCESS && apr_pool_create(&pool, NULL) == APR_SUCCESS);
    CHECK(apr_reslist_create(&list, size, size, size, 0, create, destroy, NULL, pool) ==
          APR_SUCCESS);
}

void resources_cycle(void)
{
    void *resource;
    CHECK(apr_reslist_acquire(list, &resource) == APR_SUCCESS);
    resource_use(resource);
    CHECK(apr_reslist_release(list, resource) == APR_SUCCESS);
}
