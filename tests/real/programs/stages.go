// First goroutines queue at a mutex whose holder sleeps. Then one computes and feeds a channel.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func takeTurn(lock *sync.Mutex) {
	lock.Lock()
	defer lock.Unlock()
	time.Sleep(20 * time.Millisecond)
}

//go:noinline
func encode(value uint64) uint64 {
	for i := uint64(0); i < 8_000_000; i++ {
		value = (value ^ i) * 0x9E3779B97F4A7C15
	}
	return value
}

func main() {
	start := time.Now()
	var lock sync.Mutex
	var group sync.WaitGroup
	for worker := 0; worker < 4; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for turn := 0; turn < 25; turn++ {
				takeTurn(&lock)
			}
		}()
	}
	group.Wait()
	turns := time.Since(start)

	blocks := make(chan uint64)
	go func() {
		defer close(blocks)
		for block := uint64(0); block < 20; block++ {
			blocks <- encode(block)
		}
	}()
	for range blocks {
	}
	fmt.Println("timer turns", turns.Milliseconds())
	fmt.Println("timer encode", (time.Since(start) - turns).Milliseconds())
	fmt.Println("timer whole", time.Since(start).Milliseconds())
}
