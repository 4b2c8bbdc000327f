// A Go program without C, which is linked statically.
package main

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
	for i := 0; i < 2; i++ {
		go func() { results <- spin(200_000_000) }()
	}
	fmt.Println(<-results, <-results)
}
