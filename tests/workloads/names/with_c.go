// Links with the C linker, which moves Go's function table and puts C code before Go's.
package main

// static int one(void) { return 1; }
import "C"

//go:noinline
func step(x int) int {
	for i := 0; i < 1000; i++ {
		x = x*31 + i
	}
	return x
}

func main() {
	sum := int(C.one())
	for i := 0; i < 200000; i++ {
		sum = step(sum)
	}
	println(sum)
}
