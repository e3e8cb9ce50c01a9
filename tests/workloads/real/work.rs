// Varied work for a Rust program: threads, maps, formatting and sorting.
use std::collections::{BTreeMap, HashMap};

fn work() -> usize {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for i in 0..600_000usize {
        *counts.entry(format!("row {}", i * 7919 % 100_003)).or_default() += 1;
    }
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort();
    rows.into_iter().collect::<BTreeMap<_, _>>().len()
}

fn main() {
    let other = std::thread::spawn(work);
    println!("{}", work() + other.join().unwrap());
}
