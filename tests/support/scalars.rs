//! Random scalar values, in the shapes that lead the writer to each of its encodings.

use dally::arrow::buffer::i256;
use dally::arrow::datatypes::{DataType, TimeUnit};
use half::f16;

use super::{Random, Value};

/// `count` values of a type without children, none of them null.
pub fn scalars(random: &mut Random, data_type: &DataType, count: usize) -> Vec<Value> {
    let mut values = Vec::with_capacity(count);
    // Some columns change their shape part-way, and so between chunks and stripes.
    let pieces = random.pick(&[1, 1, 1, 4]);
    while values.len() < count {
        let count = count.div_ceil(pieces).min(count - values.len());
        values.extend(repeating(random, count, |random, count| fresh(random, data_type, count)));
    }
    values
}

/// Values from `draw`: all new, constant, of few kinds, in runs or sorted.
pub fn repeating(
    random: &mut Random,
    count: usize,
    draw: impl Fn(&mut Random, usize) -> Vec<Value>,
) -> Vec<Value> {
    let (kinds, longest_run) = match random.range(0..12) {
        0 => (1, 1),
        1 | 2 => (random.pick(&[2, 5, 40, 300]), 1),
        3 | 4 => (random.pick(&[3, 200]), random.pick(&[8, 200])),
        5 | 6 => {
            let mut sorted = draw(random, count);
            sorted.sort();
            return sorted;
        }
        _ => return draw(random, count),
    };
    let pool = draw(random, count.min(kinds));
    let mut values = Vec::with_capacity(count);
    while values.len() < count {
        let end = count.min(values.len() + random.range(1..=longest_run));
        values.resize(end, random.pick(&pool));
    }
    values
}

fn fresh(random: &mut Random, data_type: &DataType, count: usize) -> Vec<Value> {
    use DataType::*;
    match data_type {
        Null => vec![Value::Null; count],
        Boolean => {
            let share = random.pick(&[0.002, 0.1, 0.5, 0.998]);
            random.flags(count, share).into_iter().map(Value::Bool).collect()
        }
        Float16 | Float32 | Float64 => floats(random, data_type, count),
        Utf8 | LargeUtf8 | Utf8View => texts(random, count).into_iter().map(Value::Text).collect(),
        Binary | LargeBinary | BinaryView => {
            blobs(random, count).into_iter().map(Value::Bytes).collect()
        }
        FixedSizeBinary(size) => {
            let fit = |mut blob: Vec<u8>| {
                blob.reverse();
                blob.resize(*size as usize, 0xFF);
                Value::Bytes(blob)
            };
            blobs(random, count).into_iter().map(fit).collect()
        }
        Decimal256(precision, _) => {
            let spare_digits = random.pick(&[0, precision.saturating_sub(38)]);
            let factor = i256::from_i128(10i128.pow(spare_digits.into()));
            let widen = |number| Value::Int256(i256::from_i128(number) * factor);
            integers(random, bounds(data_type), count).into_iter().map(widen).collect()
        }
        _ => integers(random, bounds(data_type), count).into_iter().map(Value::Int).collect(),
    }
}

/// The least and greatest raw values of a type that is stored as an integer.
pub fn bounds(data_type: &DataType) -> (i128, i128) {
    use DataType::*;
    let unused_bits = 128usize.saturating_sub(8 * data_type.primitive_width().unwrap());
    match data_type {
        Decimal32(digits, _)
        | Decimal64(digits, _)
        | Decimal128(digits, _)
        | Decimal256(digits, _) => {
            let largest = 10i128.pow((*digits).min(38).into()) - 1;
            (-largest, largest)
        }
        Time32(unit) | Time64(unit) => (0, 86_400 * ticks_per_second(unit) - 1),
        _ if data_type.is_unsigned_integer() => (0, (u128::MAX >> unused_bits) as i128),
        _ => (i128::MIN >> unused_bits, i128::MAX >> unused_bits),
    }
}

pub fn ticks_per_second(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

fn integers(random: &mut Random, (min, max): (i128, i128), count: usize) -> Vec<i128> {
    let anywhere = random.range(min..=max);
    let base = random.pick(&[0, 0, -50, min, max.saturating_sub(100), anywhere]).clamp(min, max);
    let any_width = 1i128 << random.range(0..=(max.ilog2().min(70)));
    let span = random.pick(&[3, 100, 100, any_width, any_width]);
    let (shape, mut last) = (random.range(0..9), base);
    let next = |_| {
        let near = base.saturating_add(random.range(0..=span));
        last = match shape {
            0 => last.saturating_add(random.range(0..=span.min(1000))),
            1 => last.saturating_add(span.min(7)),
            2 => near / 1000 * 1000,
            3 => random.pick(&[min, max, min + 1, max - 1, 0, 1, max / 2, max / 2 + 1]),
            4 => random.range(min..=max),
            5 if random.chance(0.01) => random.range(min..=max),
            _ => near,
        };
        last.clamp(min, max)
    };
    (0..count).map(next).collect()
}

fn floats(random: &mut Random, data_type: &DataType, count: usize) -> Vec<Value> {
    let (width, fraction_bits) = match data_type {
        DataType::Float16 => (16, 10),
        DataType::Float32 => (32, 23),
        _ => (64, 52),
    };
    let sign = 1u64 << (width - 1);
    let infinity = (sign - 1) >> fraction_bits << fraction_bits;
    let quiet_nan = infinity | 1 << (fraction_bits - 1);
    // Zero, infinity, NaNs with payloads, the least subnormal and the greatest finite number.
    let oddities = [0, 0, infinity, quiet_nan, quiet_nan | 5, infinity | 1, 1, infinity - 1];
    let odd_share = random.pick(&[0.0, 0.0, 0.003, 0.05, 0.9]);
    let (divisor, largest) =
        (random.pick(&[1.0, 10.0, 100.0, 1e6, 3.0]), random.pick(&[5i64, 10_000, 1 << 54]));
    let (noise, least) = (random.chance(0.15), random.pick(&[0, -largest]));
    let next = |_| {
        let number = random.range(least..=largest) as f64 / divisor;
        let bits = match width {
            _ if random.chance(odd_share) => random.pick(&oddities) | random.pick(&[0, sign]),
            _ if noise => random.bits(),
            16 => f16::from_f64(number).to_bits().into(),
            32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        };
        match width {
            16 => Value::F16(bits as u16),
            32 => Value::F32(bits as u32),
            _ => Value::F64(bits),
        }
    };
    (0..count).map(next).collect()
}

fn texts(random: &mut Random, count: usize) -> Vec<String> {
    const WORDS: [&str; 12] = [
        "the ",
        "feature ",
        "table",
        "https://example.org/",
        "é",
        "日本語",
        "🦀",
        "%",
        "_",
        "it's",
        "\\",
        "\u{10FFFF}",
    ];
    if random.chance(0.25) {
        return digits(random, count);
    }
    let shape = random.range(0..7);
    let prefix = "shared-é".repeat(random.pick(&[2, 8, 35]));
    let next = |_| match shape {
        0 => format!("{:x}", random.bits() >> random.range(0..64)),
        1 => format!("user-{:06}", random.range(0..100_000)),
        2 => format!("{prefix}{}", random.range(0..1000)),
        3 => random.pick(&["", "", "a", "\0", "a\0", "twelve bytes", "thirteen byte"]).to_owned(),
        4 if random.chance(0.01) => random.pick(&WORDS).repeat(random.range(100..3000)),
        _ => (0..random.range(0..8)).map(|_| random.pick(&WORDS)).collect(),
    };
    (0..count).map(next).collect()
}

/// Text with few distinct bytes, besides those that all its strings have in the same places.
fn digits(random: &mut Random, count: usize) -> Vec<String> {
    let alphabets = ["0123456789abcdef", "0123456789", "\0\x01", "ACGT", "0123456789abcdefg"];
    let alphabet = Vec::from_iter(random.pick(&alphabets).chars());
    let length = random.pick(&[1, 2, 7, 16, 17, 33, 64, 127, 128, 129]);
    let template = match random.range(0..5) {
        0 => "?".repeat(length),
        1 => "????????-????-4???-????-????????????".to_owned(),
        2 => random.pick(&["é-???", "?日本語 and a long way to the next ?", "order ?????."]).into(),
        3 => {
            let (share, letters) = (random.pick(&[0.1, 0.5, 0.9]), ('g'..='z').cycle());
            let flags = random.flags(length, share).into_iter().zip(letters);
            flags.map(|(is_digit, letter)| if is_digit { '?' } else { letter }).collect()
        }
        _ => {
            let number = |_| (random.bits() as i64 >> random.range(0..64)).to_string();
            return (0..count).map(number).collect();
        }
    };
    let mut fill = |symbol| if symbol == '?' { random.pick(&alphabet) } else { symbol };
    let mut texts = Vec::from_iter((0..count).map(|_| template.chars().map(&mut fill).collect()));
    if count > 0 && random.chance(0.2) {
        let odd = [String::new(), template.to_uppercase(), template + "0"];
        texts[random.range(0..count)] = random.pick(&odd);
    }
    texts
}

fn blobs(random: &mut Random, count: usize) -> Vec<Vec<u8>> {
    if random.chance(0.4) {
        return texts(random, count).into_iter().map(String::into_bytes).collect();
    }
    let (longest, mask) = (random.pick(&[2, 14, 80]), random.pick(&[0, 0, 0xFE, 0xFF]));
    let next = |_| (0..random.range(0..=longest)).map(|_| random.bits() as u8 | mask).collect();
    (0..count).map(next).collect()
}
