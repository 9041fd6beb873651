//! Giving missing rows the slots that Arrow wants for them.

use bytemuck::Pod;
use dally_memory::Buf;

use super::wide;
use crate::bits::{Bits, ones_of};

/// `data` with zeros in the rows that are not `present`.
pub(crate) fn spread_fixed(data: &Buf, width: usize, present: &Bits) -> Buf {
    let mut out = Buf::new();
    match width {
        1 => spread::<u8>(data.items(), present, &mut out),
        2 => spread::<u16>(data.items(), present, &mut out),
        4 => spread::<u32>(data.items(), present, &mut out),
        8 => spread::<u64>(data.items(), present, &mut out),
        16 => spread::<u128>(data.items(), present, &mut out),
        _ => {
            let slots = out.grow::<u8>(present.len() * width);
            slots.fill(0);
            for (row, value) in present.ones().zip(data.as_ref().chunks_exact(width)) {
                slots[row * width..][..width].copy_from_slice(value);
            }
        }
    }
    out
}

fn spread<T: Pod>(mut values: &[T], present: &Bits, out: &mut Buf) {
    let slots = out.grow::<T>(present.len());
    wide! {
        for (slots, &word) in slots.chunks_mut(64).zip(present.words()) {
            let own;
            (own, values) = values.split_at(word.count_ones() as usize);
            if own.len() == slots.len() {
                slots.copy_from_slice(own);
                continue;
            }
            slots.fill(T::zeroed());
            own.iter().zip(ones_of(word)).for_each(|(value, row)| slots[row] = *value);
        }
    }
}

/// `offsets` with an empty span for each row that is not `present`.
pub(crate) fn spread_offsets(offsets: &[u32], present: &Bits) -> Buf {
    let mut out = Buf::new();
    let slots = out.grow::<u32>(present.len() + 1);
    slots[0] = 0;
    let mut position = 0;
    for (slots, &word) in slots[1..].chunks_mut(64).zip(present.words()) {
        for (row, slot) in slots.iter_mut().enumerate() {
            position += (word >> row & 1) as usize;
            *slot = offsets[position];
        }
    }
    out
}
