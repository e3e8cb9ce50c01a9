// usage: goroutines allocate|c|callback. Each does its work on a stack that is not the goroutine's.
package main

/*
void calledBack(void);

__attribute__((noinline)) static void spin_in_c(void)
{
	for (volatile long i = 0; i < 100000000; i++)
		;
}

static void call_back(void)
{
	calledBack();
	__asm__ volatile("" ::: "memory");
}

static inline void enter(int calls_back)
{
	calls_back ? call_back() : spin_in_c();
	__asm__ volatile("" ::: "memory");
}
*/
import "C"

import "os"

var kept []byte
var sum int

//go:noinline
func allocate() {
	for i := 0; i < 20000; i++ {
		kept = make([]byte, 40000)
	}
}

//export calledBack
func calledBack() {
	for i := 0; i < 100000000; i++ {
		sum = sum*31 + i
	}
}

//go:noinline
func callC(callsBack C.int) {
	C.enter(callsBack)
}

func main() {
	switch os.Args[1] {
	case "allocate":
		allocate()
	case "c":
		callC(0)
	case "callback":
		callC(1)
	}
}
