// The workloads of jobs/, on a buffered channel and a goroutine per stripe.
package main

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	step        = 1024
	pickCount   = 1 << 20
	capacity    = 1 << 12
	checkedKeys = 1024
)

// A job with no run asks its stripe to report.
type job struct {
	run      func(s *stream, key, arg uint64)
	key, arg uint64
}

// A key's cache line.
type line struct {
	touches     uint32
	nextAllowed [15]uint32 // by producer
}

type stream struct {
	stripes []chan job
	ran     atomic.Uint32 // as of the last drain
	touch   bool
	drained sync.WaitGroup
	picks   [pickCount]uint32
	lines   []line
	table   []uint64        // optional: the key that each pick stands for
	delays  []time.Duration // optional
	_       [64]byte        // keeps what producers write away from what consumers read
	sent    [15]uint32      // by producer
}

func openStream(zipf bool) *stream {
	keys := option("keys")
	s := &stream{lines: make([]line, int(keys))}
	for i := range s.picks {
		s.picks[i] = uint32(keys * draw(i))
		if zipf {
			s.picks[i] = uint32(math.Pow(keys+1, draw(i)) - 1)
		}
	}
	for i := 0; i < runtime.NumCPU(); i++ {
		s.stripes = append(s.stripes, make(chan job, capacity))
		go s.consume(s.stripes[i])
	}
	return s
}

func (s *stream) consume(jobs chan job) {
	ran := uint32(0)
	for job := range jobs {
		if job.run != nil {
			job.run(s, job.key, job.arg)
			ran++
			continue
		}
		s.ran.Add(ran)
		ran = 0
		s.drained.Done()
	}
}

// The argument is packed as in jobs/stream.c.
func runJob(s *stream, _, arg uint64) {
	key, producer, number := arg>>40, uint8(arg>>32), uint32(arg)
	if s.touch {
		s.lines[key].touches++
	} else if key < checkedKeys {
		check(number >= s.lines[key].nextAllowed[producer], "out of order")
		s.lines[key].nextAllowed[producer] = number + 1
	}
	if s.delays != nil {
		s.delays[number] = now() - s.delays[number]
	}
}

func (s *stream) submit(producer, count uint32) {
	first := s.sent[producer]
	for number := first; number < first+count; number++ {
		pick := uint64(s.picks[(producer*7919+number)%pickCount])
		key := pick
		if s.table != nil {
			key = s.table[pick]
		}
		stripe := (key * 0x9e3779b97f4a7c15 >> 32) * uint64(len(s.stripes)) >> 32
		s.stripes[stripe] <- job{runJob, key, pick<<40 | uint64(producer)<<32 | uint64(number)}
	}
	s.sent[producer] += count
}

func (s *stream) drain() {
	s.drained.Add(len(s.stripes))
	for _, stripe := range s.stripes {
		stripe <- job{}
	}
	s.drained.Wait()
}

func (s *stream) submitted() (total uint32) {
	for _, count := range s.sent {
		total += count
	}
	return total
}

func (s *stream) checkAllRan() {
	touches := uint32(0)
	for i := range s.lines {
		touches += s.lines[i].touches
	}
	check(s.ran.Load() == s.submitted(), "jobs were lost")
	check(!s.touch || touches == s.submitted(), "touches were lost")
}

// Returns jobs a second.
func (s *stream) lap(producers int, length time.Duration) float64 {
	var running sync.WaitGroup
	running.Add(producers)
	before, began := s.submitted(), now()
	for producer := 0; producer < producers; producer++ {
		go func(producer uint32) {
			defer running.Done()
			for now()-began < length {
				s.submit(producer, step)
			}
		}(uint32(producer))
	}
	running.Wait()
	s.drain()
	return float64(s.submitted()-before) / (now() - began).Seconds()
}

func flood() {
	s, producers := openStream(option("zipf") > 0), int(option("producers"))
	s.touch = option("touch") > 0
	if option("table") > 0 {
		for i := range s.lines {
			s.table = append(s.table, uint64(draw(pickCount+i)*0x1p53)*2047)
		}
	}
	s.lap(producers, seconds("seconds")/3)
	report("mjobs_per_s", s.lap(producers, seconds("seconds"))/1e6)
	s.checkAllRan()
}

func paced() {
	runtime.LockOSThread() // so that the pacing can be told from the rest
	s, gap := openStream(false), time.Second/time.Duration(option("rate"))
	s.delays = make([]time.Duration, seconds("seconds")/gap+1)
	cpu, began := cpuTime(threadClock)-cpuTime(processClock), now()
	for i := range s.delays {
		due := began + time.Duration(i)*gap
		for left := due - now(); left > 0; left = due - now() {
			if left > 200*time.Microsecond {
				sleepThread(left)
			}
		}
		first, second := cpuTime(threadClock), cpuTime(threadClock)
		s.delays[i] = now()
		s.submit(0, 1)
		cpu += cpuTime(threadClock) - second - (second - first)
	}
	s.drain()
	cpu += cpuTime(processClock) - cpuTime(threadClock)
	report("cpu_percent", 100*float64(cpu)/float64(now()-began))
	s.checkAllRan()
	reportDelays("", s.delays)
}
