// Eight threads queue for one lock, beside an idle pool.
use std::sync::{mpsc, Mutex};
use std::{thread, time::Duration};

static LEDGER: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn handle() {
    let mut entries = LEDGER.lock().unwrap();
    thread::sleep(Duration::from_millis(10));
    *entries += 1;
}

fn main() {
    for _ in 0..12 {
        let (sender, jobs) = mpsc::channel::<()>();
        std::mem::forget(sender);
        thread::spawn(move || jobs.recv());
    }
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..8 {
                    handle();
                    thread::sleep(Duration::from_millis(1));
                }
            });
        }
    });
}
