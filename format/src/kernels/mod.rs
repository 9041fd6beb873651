//! Hot loops that use the processor's wider instructions, chosen at run time, behind safe
//! functions. Each has a portable twin that it is tested against.

#![allow(unsafe_code)]

pub(crate) mod arrays;
pub(crate) mod copy;
pub(crate) mod crc;
pub(crate) mod deposit;
pub(crate) mod listing;
pub(crate) mod nibbles;
pub(crate) mod pack;
pub(crate) mod spread;
pub(crate) mod strings;
pub(crate) mod sums;
#[cfg(test)]
mod tests;
pub(crate) mod tiers;
pub(crate) mod transpose;
#[cfg(target_arch = "x86_64")]
mod unpack_avx2;

pub(crate) use dally_memory::prefetch;

#[cfg(target_endian = "big")]
compile_error!("Dally needs a little-endian target");

/// Whether AVX2, BMI, LZCNT and POPCNT are all there.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn has_avx2() -> bool {
    use std::is_x86_feature_detected as has;
    static FOUND: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        // Tests run whole scans as other processors would.
        let is_off = cfg!(feature = "fuzzing") && std::env::var_os("DALLY_PORTABLE").is_some();
        !is_off && has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
    });
    *FOUND
}

/// Whether [`accelerated`] loops use wider instructions.
#[cfg(feature = "fuzzing")]
pub fn is_accelerated() -> bool {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        return true;
    }
    false
}

/// Runs `work` compiled for AVX2 and its companions, where the processor has them. Only code that
/// is inlined into it gains, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn accelerated<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn wide<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the features were detected.
        return unsafe { wide(work) };
    }
    #[inline(never)]
    fn portable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    portable(work)
}

/// [`accelerated`], for a block of code.
macro_rules! wide {
    ($($body:tt)*) => {
        $crate::kernels::accelerated(#[inline(always)] || { $($body)* })
    };
}
pub(crate) use wide;
