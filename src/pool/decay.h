/* What a slice of decay, which gives unused memory back, asks of its caller. */
#ifndef POOL_DECAY_H
#define POOL_DECAY_H

enum pool_decay {
    POOL_SETTLED,    /* nothing worth giving back is left */
    POOL_LOOK_LATER, /* call again in about a second */
    POOL_GO_ON       /* call again at once */
};

#endif
