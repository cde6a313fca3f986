/* Node churn on a general allocator, through its sized free where that is a faster path. */
#include "churn/adapter.h"

#if defined(WITH_jemalloc)
#include <jemalloc/jemalloc.h>
#define GET(size) malloc(size)
#define PUT(node, size) sdallocx(node, size, 0)
#elif defined(WITH_mimalloc)
#include <mimalloc.h>
#define GET(size) mi_malloc(size)
#define PUT(node, size) mi_free(node)
#elif defined(WITH_tcmalloc)
#include <gperftools/tcmalloc.h>
#define GET(size) tc_malloc(size)
#define PUT(node, size) tc_free_sized(node, size)
#else
#include <stdlib.h>
#define GET(size) malloc(size)
#define PUT(node, size) free(node)
#endif

struct source source_open(size_t size)
{
    return (struct source){.size = size};
}

void *node_get(struct source source)
{
    return GET(source.size);
}

void node_put(struct source source, void *node)
{
    (void)source;
    PUT(node, source.size);
}
