//! `work` of `work.c`, in Rust.
#![no_std]

extern "C" {
    fn stop();
    #[link_name = "use"]
    fn consume(value: i32);
}

#[no_mangle]
pub unsafe extern "C" fn work(seed: i32) -> i32 {
    let scaled = seed * 3 + 1;
    consume(scaled);
    stop();
    seed
}
