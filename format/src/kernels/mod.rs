//! Hot loops that use the processor's wider instructions, chosen at run time, behind safe
//! functions. Each has a portable twin that it is tested against.

#![allow(unsafe_code)]

pub(crate) mod arrays;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub(crate) mod copy;
pub(crate) mod crc;
pub(crate) mod deposit;
pub(crate) mod listing;
pub(crate) mod nibbles;
pub(crate) mod pack;
pub(crate) mod rows;
pub(crate) mod scatter;
pub(crate) mod spread;
pub(crate) mod strings;
pub(crate) mod sums;
#[cfg(test)]
mod tests;
pub(crate) mod tiers;
pub(crate) mod transpose;
#[cfg(target_arch = "x86_64")]
mod unpack_avx2;
#[cfg(target_arch = "x86_64")]
mod unpack_avx512;

pub(crate) use dally_memory::prefetch;

#[cfg(target_endian = "big")]
compile_error!("Dally needs a little-endian target");

/// The instructions that kernels may use. Each level includes those before it.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Portable,
    /// With BMI, LZCNT and POPCNT.
    Avx2,
    /// With BW, VBMI, VBMI2 and VPOPCNTDQ. Asking for VBMI2 leaves out the early Intel processors,
    /// which slow their clocks for 512-bit instructions.
    Avx512,
}

#[cfg(target_arch = "x86_64")]
impl Level {
    fn detect() -> Self {
        use std::is_x86_feature_detected as has;
        // Tests run whole scans as other processors would.
        let is_set = |name| cfg!(feature = "fuzzing") && std::env::var_os(name).is_some();
        let avx2 = has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
        let bytes = has!("avx512bw") && has!("avx512vbmi") && has!("avx512vbmi2");
        let avx512 = has!("avx512f") && bytes && has!("avx512vpopcntdq");
        if !avx2 || is_set("DALLY_PORTABLE") {
            Self::Portable
        } else if !avx512 || is_set("DALLY_NO_AVX512") {
            Self::Avx2
        } else {
            Self::Avx512
        }
    }

    #[inline(always)]
    fn current() -> Self {
        static FOUND: std::sync::LazyLock<Level> = std::sync::LazyLock::new(Level::detect);
        #[cfg(test)]
        return tests::CEILING.get().min(*FOUND);
        #[cfg(not(test))]
        *FOUND
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn has_avx2() -> bool {
    Level::current() >= Level::Avx2
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn has_avx512() -> bool {
    Level::current() == Level::Avx512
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
