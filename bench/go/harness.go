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
	workloads := map[string]func(){"flood": flood, "paced": paced, "calls": calls, "fire": fire}
	check(len(os.Args) > 1 && workloads[os.Args[1]] != nil, "no such workload")
	debug.SetGCPercent(800)
	workloads[os.Args[1]]()
}

func check(condition bool, failure string) {
	if !condition {
		log.Fatal("check failed: ", failure)
	}
}

func option(name string) float64 {
	text := ""
	for _, argument := range os.Args[2:] {
		if strings.HasPrefix(argument, name+"=") {
			text = argument[len(name)+1:]
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	check(err == nil, "missing or bad option "+name)
	return value
}

func seconds(name string) time.Duration {
	return time.Duration(option(name) * 1e9)
}

func report(metric string, value float64) {
	fmt.Println(metric, value)
}

func reportDelays(delays []time.Duration) {
	sort.Slice(delays, func(a, b int) bool { return delays[a] < delays[b] })
	report("p50_us", float64(delays[len(delays)/2])/1e3)
	report("p99_us", float64(delays[len(delays)*99/100])/1e3)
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
