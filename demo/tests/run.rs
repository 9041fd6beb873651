//! The demo runs, and shows what it says.

use std::process::Command;

#[test]
fn deferred_scans_give_the_rows_of_eager_ones_for_fewer_bytes() {
    let output = Command::new(env!("CARGO_BIN_EXE_dally-demo")).arg("10000").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let rows_and_megabytes = |line: &str| {
        let mut numbers = line.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
        (numbers.next().unwrap(), numbers.next().unwrap())
    };
    let costs =
        Vec::from_iter(text.lines().filter(|line| line.ends_with(" ms")).map(rows_and_megabytes));
    assert_eq!(costs.len(), 6, "{text}");
    assert!(costs.chunks(2).all(|pair| pair[0].0 == pair[1].0 && pair[0].1 > pair[1].1), "{text}");
}
