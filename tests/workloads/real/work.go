// Varied work for Go's runtime: goroutines, growing stacks, the collector, the clock and channels.
package main

import (
	"fmt"
	"sort"
	"time"
)

//go:noinline
func grow(depth int) int {
	if depth == 0 {
		return time.Now().Nanosecond() & 1
	}
	return grow(depth-1) + 1
}

//go:noinline
func work(done chan int) {
	rows := make([]string, 0)
	for i := 0; i < 5000; i++ {
		rows = append(rows, fmt.Sprint("row ", i*7919%10007, grow(i%100)))
	}
	sort.Strings(rows)
	done <- len(rows)
}

func main() {
	done := make(chan int)
	for round := 0; round < 75; round++ {
		for i := 0; i < 4; i++ {
			go work(done)
		}
		for i := 0; i < 4; i++ {
			<-done
		}
	}
}
