// All time is in the method `cold`, whose name looks like a C compiler's clone, inside `step`.
package main

type wheel struct{ value uint32 }

func step(value uint32) uint32 {
	value = (value ^ value>>3) * 69069
	value = (value ^ value>>5) * 69069
	return (value ^ value>>7) * 69069
}

//go:noinline
func (w *wheel) cold() {
	value := w.value
	for i := 0; i < 30000000; i++ {
		value = step(value)
	}
	w.value = value
}

func main() {
	w := wheel{1}
	w.cold()
	println(w.value)
}
