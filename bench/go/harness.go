// The Go side of common/harness.h. Runs as `go-peers WORKLOAD name=value...`.
// Options have no defaults here.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	processClock = 2 // CLOCK_PROCESS_CPUTIME_ID
	threadClock  = 3 // CLOCK_THREAD_CPUTIME_ID
)

var epoch = time.Now()

func main() {
	workloads := map[string]func(){
		"flood": flood, "paced": paced, "calls": calls, "fire": fire, "steady": steady,
		"across": across, "mix": mix, "retries": retries, "limited": limited,
	}
	check(len(os.Args) > 1 && workloads[os.Args[1]] != nil, "no such workload")
	debug.SetGCPercent(800)
	workloads[os.Args[1]]()
}

func check(condition bool, failure string) {
	if !condition {
		log.Fatal("check failed: ", failure)
	}
}

func optionText(name string) string {
	text := ""
	for _, argument := range os.Args[2:] {
		if strings.HasPrefix(argument, name+"=") {
			text = argument[len(name)+1:]
		}
	}
	return text
}

func option(name string) float64 {
	value, err := strconv.ParseFloat(optionText(name), 64)
	check(err == nil, "missing or bad option "+name)
	return value
}

func seconds(name string) time.Duration {
	return time.Duration(option(name) * 1e9)
}

func report(metric string, value float64) {
	fmt.Println(metric, value)
}

func reportDelays(prefix string, delays []time.Duration) {
	sort.Slice(delays, func(a, b int) bool { return delays[a] < delays[b] })
	report(prefix+"p50_us", float64(delays[len(delays)/2])/1e3)
	report(prefix+"p99_us", float64(delays[len(delays)*99/100])/1e3)
	report(prefix+"max_us", float64(delays[len(delays)-1])/1e3)
}

func now() time.Duration {
	return time.Since(epoch)
}

func cpuTime(clock uintptr) time.Duration {
	var spec syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clock, uintptr(unsafe.Pointer(&spec)), 0)
	return time.Duration(spec.Nano())
}

func draw(n int) float64 {
	bits := uint64(n+1) * 0x9e3779b97f4a7c15
	bits = (bits ^ bits>>30) * 0xbf58476d1ce4e5b9
	bits = (bits ^ bits>>27) * 0x94d049bb133111eb
	return float64((bits^bits>>31)>>11) * 0x1p-53
}

// Unlike time.Sleep, this gives the runtime's other threads no work to be charged for.
func sleepThread(duration time.Duration) {
	spec := syscall.NsecToTimespec(int64(duration))
	syscall.Nanosleep(&spec, nil)
}

func computeFor(duration time.Duration) {
	for last := now(); duration > 0; {
		gap := now() - last
		last += gap
		if gap > 2*time.Microsecond {
			gap = 2 * time.Microsecond
		}
		duration -= gap
	}
}

func threadCount() int {
	var folder syscall.Stat_t
	check(syscall.Stat("/proc/self/task", &folder) == nil, "no list of threads")
	return int(folder.Nlink) - 2
}

func await(done func() bool, pause time.Duration) {
	for giveUp := now() + time.Minute; !done(); time.Sleep(pause) {
		check(now() < giveUp, "work was lost")
	}
}

// Counts finished work. A goroutine has no thread of its own to count on, so keys spread the counts.
type tally [64]struct {
	count atomic.Uint64
	_     [56]byte
}

func (t *tally) add(key uint64) {
	t[key%uint64(len(t))].count.Add(1)
}

func (t *tally) sum() (total uint64) {
	for i := range t {
		total += t[i].count.Load()
	}
	return total
}
