// The workloads of timers/workload.c, on time.AfterFunc timers made beforehand and reused.
package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const far = 120 * time.Second

type timers struct {
	all        []*time.Timer
	spare      *time.Timer
	delays     []time.Duration
	shuffled   []int32
	reshuffled []int32
	fired      atomic.Int64
}

func (t *timers) newTimer() *time.Timer {
	timer := time.AfterFunc(far, func() { t.fired.Add(1) })
	timer.Stop()
	return timer
}

func makeTimers(live int, shortest, span time.Duration) *timers {
	t := &timers{shuffled: make([]int32, live)}
	t.spare = t.newTimer()
	for i := 0; i < live; i++ {
		t.all = append(t.all, t.newTimer())
		t.delays = append(t.delays, shortest+time.Duration(draw(i)*float64(span)))
		other := int(draw(live+i) * float64(i+1))
		t.shuffled[i] = t.shuffled[other]
		t.shuffled[other] = int32(i)
	}
	for _, id := range t.shuffled {
		t.reshuffled = append(t.reshuffled, t.shuffled[id])
	}
	runtime.GC()
	return t
}

func (t *timers) awaitFirings(total int, pause time.Duration) {
	await(func() bool { return t.fired.Load() >= int64(total) }, pause)
	check(t.fired.Swap(0) == int64(total), "too many firings")
}

// The runtime clears out stopped timers when it next runs one. A new timer does this job, because
// moving an old one earlier would make the runtime go through its whole heap.
func (t *timers) settle() {
	time.AfterFunc(0, func() { t.fired.Add(1) })
	t.awaitFirings(1, 2*time.Millisecond)
}

func (t *timers) armAll() {
	for id, timer := range t.all {
		check(!timer.Reset(t.delays[id]), "armed twice")
	}
}

func (t *timers) postponeAll() {
	for i, id := range t.shuffled {
		check(t.all[id].Reset(t.delays[i]+far), "a postpone failed")
	}
}

func (t *timers) armAndCancel() {
	for _, delay := range t.delays {
		t.spare.Reset(delay + far)
		check(t.spare.Stop(), "a cancel failed")
	}
}

func (t *timers) cancelAll() {
	for _, id := range t.reshuffled {
		check(t.all[id].Stop(), "a cancel failed")
	}
}

func calls() {
	t, cycles := makeTimers(int(option("live")), far, far/2), int(option("cycles"))
	t.armAll()
	t.cancelAll()
	t.settle()

	phases := []func(){t.armAll, t.postponeAll, t.armAndCancel, t.cancelAll}
	var caller, cpu [4]time.Duration
	for i := 0; i < cycles*len(phases); i++ {
		phase := i % len(phases)
		cpuBefore, began := cpuTime(processClock), now()
		phases[phase]()
		caller[phase] += now() - began
		t.settle()
		cpu[phase] += cpuTime(processClock) - cpuBefore
	}
	for phase, name := range []string{"arm", "postpone", "pair", "cancel"} {
		report(name+"_ns", float64(caller[phase])/float64(cycles*len(t.all)))
		report(name+"_cpu_ns", float64(cpu[phase])/float64(cycles*len(t.all)))
	}
}

func fire() {
	t := makeTimers(int(option("live")), 0, seconds("span"))
	cpu := cpuTime(processClock)
	t.armAll()
	t.awaitFirings(len(t.all), 20*time.Millisecond)
	report("cpu_ns", float64(cpuTime(processClock)-cpu)/float64(len(t.all)))
}

// Runs a goroutine on each of `count` equal shares of the timers, and waits for them all.
func (t *timers) inShares(count int, call func(id int)) {
	var running sync.WaitGroup
	running.Add(count)
	share := len(t.all) / count
	for first := 0; first < len(t.all); first += share {
		go func(first int) {
			defer running.Done()
			for id := first; id < first+share; id++ {
				call(id)
			}
		}(first)
	}
	running.Wait()
}

// The runtime chooses the threads, so some timers are cancelled where they were armed.
func across() {
	count, cycles := int(option("threads")), int(option("cycles"))
	t := makeTimers(int(option("live"))*count, far, far/2)
	share := len(t.all) / count
	var cpu, wall time.Duration
	for lap := 0; lap < 2; lap++ {
		cpu, wall = cpuTime(processClock), now()
		for cycle := 0; cycle < cycles; cycle++ {
			t.inShares(count, func(id int) { check(!t.all[id].Reset(t.delays[id]), "armed twice") })
			t.inShares(count, func(id int) {
				check(t.all[(id+share)%len(t.all)].Stop(), "a cancel failed")
			})
		}
		wall = now() - wall
		t.settle()
	}
	pairs := float64(cycles * len(t.all))
	report("pair_ns", float64(wall)/pairs)
	report("pair_cpu_ns", float64(cpuTime(processClock)-cpu)/pairs)
}
