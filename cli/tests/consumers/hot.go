// A program whose function hot is too large to be inlined without a profile. It prints hot's stack, leaf first.
package main

import "runtime"

func hot(seed uint64) uint64 {
	var stack [3]uintptr
	for _, address := range stack[:runtime.Callers(1, stack[:])] {
		println(address)
	}
	for round := uint64(0); round < 100; round++ {
		seed = seed*6364136223846793005 + round
		seed ^= seed >> 33
	}
	return seed
}

func main() {
	if hot(1) == 0 {
		panic("unlucky")
	}
}
