// An idle program: one goroutine wakes every 10 ms, and hands another a moment's work.
package main

import "time"

func main() {
	ticks := make(chan int)
	go func() {
		for tick := 0; tick < 120; tick++ {
			time.Sleep(10 * time.Millisecond)
			ticks <- tick
		}
		close(ticks)
	}()
	for range ticks {
	}
}
