// Works in one way under main.outer > main.middle, for a number of milliseconds of CPU time.
//
// usage: gostacks MODE MILLISECONDS [PPROF_FILE]
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"
)

var sink uint64

func mix(x uint64) uint64 {
	return x*6364136223846793005 + x>>7 // the inlined line
}

//go:noinline
func leaf() {
	x := sink
	for i := 0; i < 100000; i++ {
		x = mix(x)
	}
	sink = x
}

//go:noinline
func deep(n int) int {
	var pad [64]int
	pad[n&63] = n
	if n == 0 {
		return 0
	}
	return deep(n-1) + pad[(n*7)&63]
}

//go:noinline
func grower(done chan int) {
	done <- deep(300)
}

//go:noinline
func callers() {
	var frames [16]uintptr
	for i := 0; i < 100; i++ {
		sink += uint64(runtime.Callers(0, frames[:]))
	}
}

//go:noinline
func clock() {
	for i := 0; i < 1000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

//go:noinline
func grow() {
	done := make(chan int)
	go grower(done)
	sink += uint64(<-done)
}

//go:noinline
func signalled() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

//go:noinline
func nap() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 100000}, nil)
}

//go:noinline
func labelled() {
	pprof.Do(context.Background(), pprof.Labels("tenant", "a b", "job", "leaf"),
		func(context.Context) { leaf() })
	clock()
}

var modes = map[string]func(){
	"leaf": leaf, "callers": callers, "clock": clock, "grow": grow, "signalled": signalled,
	"nap": nap, "labelled": labelled,
	"mixed": func() { leaf(); callers(); clock() },
}

//go:noinline
func middle(work func()) {
	for i := 0; i < 10; i++ {
		work()
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func outer(work func(), duration time.Duration) {
	for cpuTime() < duration {
		middle(work)
	}
}

func main() {
	milliseconds, err := strconv.Atoi(os.Args[2])
	if err != nil {
		panic(err)
	}
	if len(os.Args) > 3 {
		file, err := os.Create(os.Args[3])
		if err != nil {
			panic(err)
		}
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	outer(modes[os.Args[1]], time.Duration(milliseconds)*time.Millisecond)
}
