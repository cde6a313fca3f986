// The workloads of heartbeats/, on a timer per key that its own callback arms again.
package main

import (
	"sync/atomic"
	"time"
)

const beatPeriod = 100 * time.Millisecond

// Beats that have passed are skipped. A beat that returns false is the last.
func addHeart(due, period time.Duration, beat func() bool) {
	var timer *time.Timer
	timer = time.AfterFunc(far, func() {
		if beat() {
			current := now()
			due += ((current-due)/period + 1) * period
			timer.Reset(due - current)
		}
	})
	timer.Reset(due - now())
}

// Returns a function that waits for every beat, and then gives the lateness of each.
func timeBeats(hearts, beats int, began time.Duration) func() []time.Duration {
	lateness := make([]time.Duration, hearts*beats)
	var finished atomic.Int64
	for key := 0; key < hearts; key++ {
		left := lateness[key*beats:][:beats]
		due := began + time.Duration(draw(key)*float64(beatPeriod))
		addHeart(due, beatPeriod, func() bool {
			for current := now(); len(left) > 0 && due <= current; due += beatPeriod {
				left[0], left = current-due, left[1:]
			}
			if len(left) == 0 {
				finished.Add(1)
			}
			return len(left) > 0
		})
	}
	return func() []time.Duration {
		await(func() bool { return finished.Load() == int64(hearts) }, 20*time.Millisecond)
		return lateness
	}
}

func steady() {
	hearts, period := int(option("hearts")), seconds("period")
	var beats tally
	for key := 0; key < hearts; key++ {
		key := uint64(key)
		addHeart(now()+time.Duration(draw(int(key))*float64(period)), period, func() bool {
			beats.add(key)
			return true
		})
	}
	time.Sleep(period)

	before, cpu, began := beats.sum(), cpuTime(processClock), now()
	time.Sleep(seconds("seconds"))
	ran := float64(beats.sum() - before)
	report("cpu_ns", float64(cpuTime(processClock)-cpu)/ran)
	report("ran_percent", 100*ran*float64(period)/float64(hearts)/float64(now()-began))
}
