// The workload of limits/ that has a peer: a queue per key, a semaphore and a token bucket.
package main

import (
	"math"
	"sync"
	"time"
)

type bucket struct {
	sync.Mutex
	perSecond, burst float64
	tokens           float64 // below 0 while some are promised to sleepers
	filled           time.Duration
}

func (b *bucket) take() {
	b.Lock()
	current := now()
	b.tokens = math.Min(b.burst, b.tokens+(current-b.filled).Seconds()*b.perSecond) - 1
	b.filled = current
	wait := time.Duration(-b.tokens / b.perSecond * 1e9)
	b.Unlock()
	time.Sleep(wait)
}

func limited() {
	l, semaphore := &ledger{}, make(chan struct{}, int(option("running")))
	rate := &bucket{perSecond: option("rate"), burst: option("burst"), tokens: option("burst")}
	executor := newKeyed(func(arg uint64, _ int) time.Duration {
		if cap(semaphore) > 0 {
			semaphore <- struct{}{}
			defer func() { <-semaphore }()
		}
		if rate.perSecond > 0 {
			rate.take()
		}
		l.end(arg)
		return 0
	})
	l.timeLaps(executor, drawJobs(int(option("count")), option("keys"), 0))
}
