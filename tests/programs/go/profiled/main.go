// Writes a CPU, a heap and a mutex profile of itself into the current folder.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte
var lock sync.Mutex
var sum int

// The compiler inlines this one.
func remainder(x int) int { return x * x % (x&1023 + 7) }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

func compute() {
	for end := cpuTime() + 40*time.Millisecond; cpuTime() < end; {
		for i := 0; i < 100000; i++ {
			sum += remainder(i)
		}
	}
}

//go:noinline
func keep() { kept = append(kept, make([]byte, 4<<20)) }

func contend(group *sync.WaitGroup) {
	lock.Lock()
	time.Sleep(20 * time.Millisecond)
	compute()
	keep()
	lock.Unlock()
	group.Done()
}

func create(name string) *os.File {
	file, failure := os.Create(name + ".pb.gz")
	if failure != nil {
		panic(failure)
	}
	return file
}

func main() {
	runtime.SetMutexProfileFraction(1)
	pprof.StartCPUProfile(create("cpu"))
	var group sync.WaitGroup
	for i := 0; i < 6; i++ {
		group.Add(1)
		go contend(&group)
	}
	group.Wait()
	pprof.StopCPUProfile()
	kept = append([][]byte{}, kept[:2]...)
	runtime.GC()
	for _, name := range []string{"heap", "mutex"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
