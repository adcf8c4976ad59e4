//! Prints how many `f32` operations a second one core can do, with nothing but independent
//! multiply-adds on its widest vectors: `cargo run --release -p tenon-runtime --example peak`.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
fn main() {
    use std::time::Instant;

    use tenon_runtime::target::{Isa, Target};

    const STEPS: u64 = 20_000_000;
    const ROUNDS: usize = 10;
    /// Enough sums to hide the latency of each.
    const SUMS: u64 = 12;

    macro_rules! multiply_adds {
        ($register:literal) => {
            std::arch::asm!(
                "vzeroall",
                "2:",
                ".irp sum,0,1,2,3,4,5,6,7,8,9,10,11",
                concat!("vfmadd231ps ", $register, "\\sum, ", $register, "14, ", $register, "15"),
                ".endr",
                "dec rax",
                "jnz 2b",
                "vzeroupper",
                inout("rax") STEPS => _,
                clobber_abi("C"),
            )
        };
    }

    let isa = Target::host().isa;
    let mut least_seconds = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        match isa {
            // SAFETY: the host has these instructions, and they touch no memory.
            Isa::Avx512 => unsafe { multiply_adds!("zmm") },
            // SAFETY: as above.
            Isa::Avx2 => unsafe { multiply_adds!("ymm") },
            Isa::Sse2 | Isa::Neon => return eprintln!("{isa} has no multiply-add to time"),
        }
        least_seconds = least_seconds.min(start.elapsed().as_secs_f64());
    }
    let lanes = (isa.vector_bytes() / size_of::<f32>()) as u64;
    println!("{:.1} GFLOP/s", (2 * STEPS * SUMS * lanes) as f64 / least_seconds / 1e9);
}

#[cfg(not(target_arch = "x86_64"))]
fn main() {
    eprintln!("the peak is measured on x86-64 only");
}
