package main

// void c_outer(int depth);
// void c_nothing(void);
import "C"

//export backInGo
func backInGo(depth C.int) {
	if depth > 1 {
		C.c_outer(depth - 1)
		return
	}
	// This moves the goroutine's stack under the C frames.
	sink += uint64(deep(100))
	leaf()
}

//go:noinline
func calls() {
	for i := 0; i < 1000; i++ {
		C.c_nothing()
	}
}

func init() {
	modes["cgo"] = func() { C.c_outer(0) }
	modes["callback"] = func() { C.c_outer(2) }
	modes["calls"] = calls
}
