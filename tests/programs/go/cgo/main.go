// A Go program that calls C, so it is linked dynamically and loads the probes.
package main

// #include <unistd.h>
import "C"
import "fmt"

//go:noinline
func spin(count int) (sum uint64) {
	for i := 0; i < count; i++ {
		sum = sum*31 + uint64(i)
	}
	return sum
}

func main() {
	results := make(chan uint64)
	go func() {
		C.usleep(2000)
		results <- spin(300_000_000)
	}()
	fmt.Println(<-results)
}
