// First a thread computes and feeds a channel. Then two queue at a mutex whose holder sleeps.
use std::sync::{mpsc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

#[inline(never)]
fn encode(mut value: u64) -> u64 {
    for i in 0..30_000_000 {
        value = (value ^ i).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }
    value
}

#[inline(never)]
fn take_turn(turns: &Mutex<u32>) {
    let mut count = turns.lock().unwrap();
    thread::sleep(Duration::from_millis(10));
    *count += 1;
}

fn main() {
    let start = Instant::now();
    let (sender, blocks) = mpsc::channel();
    thread::spawn(move || (0..25).for_each(|block| sender.send(encode(block)).unwrap()));
    println!("{}", blocks.iter().fold(0, |all, block| all ^ block));
    let encoding = start.elapsed();

    let turns = Mutex::new(0);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                for _ in 0..10 {
                    take_turn(&turns);
                    thread::sleep(Duration::from_micros(200));
                }
            });
        }
    });
    println!("timer encode {}", encoding.as_millis());
    println!("timer turns {}", (start.elapsed() - encoding).as_millis());
    println!("timer whole {}", start.elapsed().as_millis());
}
