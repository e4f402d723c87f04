// Eight goroutines each recurse 1,001 calls deep, so that their stacks move several times, change
// threads at the bottom, and then recover from a panic.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		runtime.GC()
		return 0
	}
	return descend(depth-1) + 1
}

//go:noinline
func survive() (result int) {
	defer func() { result = recover().(int) }()
	panic(7)
}

func main() {
	results := make(chan int)
	for i := 0; i < 8; i++ {
		go func() { results <- descend(1000) + survive() }()
	}
	sum := 0
	for i := 0; i < 8; i++ {
		sum += <-results
	}
	fmt.Println(sum)
}
