// Jobs in order per key, as Go programs write it: a queue and a goroutine for each busy key.
package main

import (
	"sync"
	"time"
)

const shardBits = 8

// Returns how long to wait before the next attempt, or 0 if the job is done.
type attemptFunction func(arg uint64, attempt int) time.Duration

type shard struct {
	sync.Mutex
	waiting map[uint64][]uint64 // by busy key: the jobs that its goroutine has yet to take
	_       [48]byte
}

type keyed struct {
	shards [1 << shardBits]shard
	run    attemptFunction
}

func newKeyed(run attemptFunction) *keyed {
	k := &keyed{run: run}
	for i := range k.shards {
		k.shards[i].waiting = map[uint64][]uint64{}
	}
	return k
}

func (k *keyed) submit(key, arg uint64) {
	s := &k.shards[key*0x9e3779b97f4a7c15>>(64-shardBits)]
	s.Lock()
	queue, busy := s.waiting[key]
	if busy {
		queue = append(queue, arg)
	}
	s.waiting[key] = queue
	s.Unlock()
	if !busy {
		go k.serve(s, key, arg)
	}
}

func (k *keyed) serve(s *shard, key, first uint64) {
	k.finish(first)
	for batch := s.take(key); batch != nil; batch = s.take(key) {
		for _, arg := range batch {
			k.finish(arg)
		}
	}
}

// With nothing to take, the key becomes idle.
func (s *shard) take(key uint64) []uint64 {
	s.Lock()
	defer s.Unlock()
	batch := s.waiting[key]
	if batch == nil {
		delete(s.waiting, key)
	} else {
		s.waiting[key] = nil
	}
	return batch
}

func (k *keyed) finish(arg uint64) {
	for attempt := 1; ; attempt++ {
		wait := k.run(arg, attempt)
		if wait == 0 {
			return
		}
		time.Sleep(wait)
	}
}
