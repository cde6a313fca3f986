// The workloads of isolation/. A job that sleeps parks its goroutine, as network I/O would.
package main

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	us         = time.Microsecond
	ms         = time.Millisecond
	feedPeriod = 2 * ms
	wholeRun   = time.Hour
)

type action int

const (
	compute action = iota
	sleep
	sleepUnderMutex
	fail
)

// See isolation/troubles.c, which has the same table.
type trouble struct {
	action                 action
	length                 time.Duration
	keys, backlog, perFeed uint64
}

var troubles = map[string]trouble{
	"none":                 {compute, 0, 1, 0, 0},
	"blocked":              {sleep, 200 * ms, 8, 16, 0},
	"flood-1us-1key":       {compute, us, 1, 200000, 0},
	"flood-1us-1000keys":   {compute, us, 1000, 200000, 0},
	"flood-20us-30keys":    {compute, 20 * us, 30, 30000, 0},
	"flood-500us-1key":     {compute, 500 * us, 1, 4000, 0},
	"flood-500us-1000keys": {compute, 500 * us, 1000, 4000, 0},
	"long-unordered":       {compute, 50 * ms, 0, 64, 0},
	"sleep-flood":          {sleep, 2 * ms, 500, 50000, 0},
	"sleep-stream":         {sleep, 2 * ms, 500, 0, 20},
	"retry-storm":          {fail, 10 * ms, 10000, 10000, 0},
	"mutex":                {sleepUnderMutex, 200 * us, 500, 5000, 0},
	"endless":              {compute, wholeRun, 5, 5, 0},
	"outage":               {sleep, wholeRun, 1000, 1000, 0},
}

type feeder struct {
	trouble
	ends                  time.Duration
	nextNumber            []uint64 // by key
	mutex                 sync.Mutex
	ended, attemptsInTime atomic.Uint64
}

func shorter(a, b time.Duration) time.Duration {
	if a < b {
		return a
	}
	return b
}

func (f *feeder) act() {
	switch f.action {
	case compute:
		for left := f.length; left > 0 && now() < f.ends; left -= ms {
			computeFor(shorter(left, ms))
		}
	case sleep:
		time.Sleep(shorter(f.length, f.ends-now()))
	case sleepUnderMutex:
		f.mutex.Lock()
		if now() < f.ends {
			sleepThread(f.length) // time.Sleep would take a millisecond
		}
		f.mutex.Unlock()
	}
}

func (f *feeder) run(number uint64, _ int) time.Duration {
	f.act()
	if now() < f.ends {
		f.attemptsInTime.Add(1)
		if f.action == fail {
			return f.length
		}
	}
	if f.keys > 0 {
		check(f.nextNumber[number%f.keys] == number/f.keys, "out of order")
		f.nextNumber[number%f.keys]++
	}
	f.ended.Add(1)
	return 0
}

// Returns the attempts that ended in time, once every job has run.
func (f *feeder) feed(began time.Duration) uint64 {
	jobs := newKeyed(f.run)
	var submitted, goal uint64
	for due := began; due < f.ends; due += feedPeriod {
		time.Sleep(due - now())
		goal += f.perFeed
		if f.backlog > 0 {
			goal = f.ended.Load() + f.backlog
		}
		for ; submitted < goal; submitted++ {
			if f.keys > 0 {
				jobs.submit(submitted%f.keys, submitted)
			} else {
				go jobs.finish(submitted)
			}
		}
	}
	await(func() bool { return f.ended.Load() == submitted }, ms)
	return f.attemptsInTime.Load()
}

func mix() {
	beats := int(option("beats"))
	began, length := now()+20*ms, time.Duration(beats)*beatPeriod
	delays := make([]time.Duration, length/ms)
	var started sync.WaitGroup
	started.Add(len(delays))
	bystanders := newKeyed(func(number uint64, _ int) time.Duration {
		delays[number] = now() - delays[number]
		started.Done()
		return 0
	})

	lateness := timeBeats(int(option("hearts")), beats, began)
	names, attempts := strings.Split(optionText("troubles"), "+"), make(chan uint64)
	for _, name := range names {
		chosen, known := troubles[name]
		check(known, "no such trouble")
		f := &feeder{trouble: chosen, ends: began + length, nextNumber: make([]uint64, chosen.keys)}
		go func() { attempts <- f.feed(began) }()
	}
	peakThreads := 0
	for i := range delays {
		delays[i] = began + time.Duration(i)*ms
		time.Sleep(delays[i] - now())
		bystanders.submit(uint64(i), uint64(i))
		if i%10 == 0 && threadCount() > peakThreads {
			peakThreads = threadCount()
		}
	}

	total := uint64(0)
	for range names {
		total += <-attempts
	}
	report("trouble_per_s", float64(total)/length.Seconds())
	reportDelays("timer_", lateness())
	started.Wait()
	reportDelays("job_", delays)
	report("peak_threads", float64(peakThreads))
}

// The jobs of `retries`, packed as in isolation/workload.c.
func drawJobs(count int, keys, share float64) []uint64 {
	jobs := make([]uint64, count)
	for i := range jobs {
		jobs[i] = uint64(draw(i)*keys) << 32
		if draw(count+i) < share {
			jobs[i] |= 1 << 63
		}
	}
	return jobs
}

// Ends the jobs of drawJobs, and checks the order of the first keys.
type ledger struct {
	ended       tally
	nextAllowed [checkedKeys]uint32
}

func (l *ledger) end(arg uint64) {
	key := arg << 1 >> 33
	if key < checkedKeys {
		check(uint32(arg) >= l.nextAllowed[key], "out of order")
		l.nextAllowed[key] = uint32(arg) + 1
	}
	l.ended.add(key)
}

// The first lap warms up.
func (l *ledger) timeLaps(executor *keyed, jobs []uint64) {
	count := uint64(len(jobs))
	var cpu, began time.Duration
	for first := uint64(0); first < 2*count; first += count {
		cpu, began = cpuTime(processClock), now()
		for i, job := range jobs {
			executor.submit(job<<1>>33, job|(first+uint64(i)))
		}
		await(func() bool { return l.ended.sum() == first+count }, ms)
	}
	report("mjobs_per_s", float64(count)*1e3/float64(now()-began))
	report("cpu_ns", float64(cpuTime(processClock)-cpu)/float64(count))
}

func retries() {
	l, wait := &ledger{}, seconds("wait")
	executor := newKeyed(func(arg uint64, attempt int) time.Duration {
		if arg>>63 == 1 && attempt == 1 {
			return wait
		}
		l.end(arg)
		return 0
	})
	l.timeLaps(executor, drawJobs(int(option("count")), option("keys"), option("share")))
}
