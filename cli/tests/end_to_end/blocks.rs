//! `merge`, `partition` and `scan --partition`.

use std::collections::HashMap;

use crate::reports::masked;
use crate::support::Folder;

#[test]
fn merging_copies_stripes_and_rewriting_fills_them() {
    let folder = Folder::with_samples();
    let rows = folder.run("scan events.dally --format jsonl");
    let stripes =
        |name| folder.json(&format!("inspect {name} --json"))["stripes"].as_array().unwrap().len();
    folder.run("merge events.dally events.dally --output events.dally");
    folder.run("merge events.dally --output full.dally --rewrite");
    assert_eq!((stripes("events.dally"), stripes("full.dally")), (2, 1));
    for name in ["events", "full"] {
        assert_eq!(folder.run(&format!("scan {name}.dally --format jsonl")), rows.repeat(2));
    }
}

#[test]
fn schemas_that_differ_need_a_rewrite() {
    let folder = Folder::new();
    folder.write("a.csv", "id,x\n1,2\n").run("convert a.csv a.dally");
    folder.write("b.csv", "id,y\n2,new\n").run("convert b.csv b.dally");
    let names = folder.names();
    let message = folder.fail("merge a.dally b.dally --output out.dally");
    assert!(message.contains("b.dally") && message.contains("\"x\""), "{message}");
    assert_eq!(folder.names(), names);
    folder.run("merge a.dally b.dally --output out.dally --rewrite");
    assert_eq!(folder.run("scan out.dally --format csv"), "id,x,y\n1,2,\n2,,new\n");
    for wrong in ["--output out.dally --compact", "--output out.parquet"] {
        assert_eq!(folder.feed(&format!("merge a.dally {wrong}"), b"").status.code(), Some(2));
    }
}

#[test]
fn each_key_is_in_one_partition_and_no_row_is_lost() {
    let folder = Folder::new();
    let rows: String = (0..3000).map(|id| format!("{id},user {}\n", id % 40)).collect();
    folder.write("rows.csv", format!("id,user\n{rows}"));
    folder.run("partition rows.csv once.dally --by user --partitions 5 --memory 32KiB");
    folder.run("merge once.dally once.dally --output twice.dally");

    let (report, mut homes, mut ids) =
        (folder.json("inspect once.dally --json"), HashMap::new(), Vec::new());
    for partition in 0..5 {
        let scan =
            |files| folder.run(&format!("scan {files} --partition {partition} --format csv"));
        let text = scan("once.dally");
        let rows = text.strip_prefix("id,user\n").unwrap();
        assert_eq!(scan("twice.dally"), format!("{text}{rows}"));
        assert_eq!(report["partitions"][partition]["rows"], rows.lines().count());
        for (id, user) in rows.lines().map(|row| row.split_once(',').unwrap()) {
            assert_eq!(*homes.entry(user.to_owned()).or_insert(partition), partition);
            ids.push(id.parse::<u32>().unwrap());
        }
    }
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..3000));
}

#[test]
fn partitions_are_shown_and_mistakes_are_named() {
    let folder = Folder::new();
    folder.write("ids.csv", "id\n1\n2\n3\n4\n5\n6\n");
    let text = folder.transcript(&[
        "partition ids.csv parts.dally --by id --partitions 3",
        "inspect parts.dally",
        "scan parts.dally --partition 3",
        "partition ids.csv out.dally --by idd --partitions 3",
        "partition ids.csv out.dally --by id --partitions 0",
    ]);
    masked(|| insta::assert_snapshot!(text));
}

#[test]
fn a_merge_says_when_it_drops_partitions() {
    let folder = Folder::new();
    folder.write("ids.csv", "id\n1\n2\n").run("convert ids.csv plain.dally");
    folder.run("partition ids.csv two.dally --by id --partitions 2");
    folder.run("partition ids.csv three.dally --by id --partitions 3");
    folder.write("floats.csv", "id\n0.5\n");
    folder.run("partition floats.csv floats.dally --by id --partitions 2");
    for (inputs, is_noted) in [
        ("plain.dally plain.dally", false),
        ("two.dally two.dally", false),
        ("two.dally two.dally --rewrite", false),
        ("plain.dally two.dally", true),
        ("two.dally three.dally", true),
        ("two.dally floats.dally --rewrite", true),
    ] {
        let output = folder.feed(&format!("merge {inputs} --output out.dally"), b"");
        let has_note = String::from_utf8(output.stderr).unwrap().contains("has no partitions");
        assert_eq!((output.status.success(), has_note), (true, is_noted), "{inputs}");
    }
}

#[test]
#[cfg(unix)]
fn ctrl_c_stops_a_merge_before_its_next_input() {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::os::unix::process::ExitStatusExt;

    let (folder, server) = (Folder::with_samples(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (file, names) = (std::fs::read(folder.path("orders.dally")).unwrap(), folder.names());
    let url = format!("http://{}/a.dally", server.local_addr().unwrap());
    let mut child = folder.command(&format!("merge {url} {url} -o out.dally")).spawn().unwrap();
    let (mut first, _) = server.accept().unwrap();
    BufReader::new(&first).lines().map(Result::unwrap).find(String::is_empty).unwrap();
    crate::support::send(&child, signal_hook::consts::SIGINT);
    let (size, last) = (file.len(), file.len() - 1);
    let head = format!(
        "HTTP/1.1 206 X\r\nconnection: close\r\ncontent-length: {size}\r\n\
         content-range: bytes 0-{last}/{size}\r\n\r\n"
    );
    first.write_all(&[head.as_bytes(), &file].concat()).unwrap();

    server.set_nonblocking(true).unwrap();
    while child.try_wait().unwrap().is_none() {
        if server.accept().is_ok() {
            child.kill().unwrap();
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert_eq!(child.wait().unwrap().signal(), Some(signal_hook::consts::SIGINT));
    assert_eq!(folder.names(), names);
}

#[test]
fn a_merge_says_when_a_folder_takes_in_its_own_output() {
    let folder = Folder::new();
    folder.write("ids.csv", "id\n1\n").write("all/_SUCCESS", "").run("convert ids.csv all/1.dally");
    for (inputs, is_noted, rows) in
        [("all", false, 1), ("all", true, 2), ("all/*.dally", true, 3), ("all/out.dally", false, 3)]
    {
        let output = folder.feed(&format!("merge {inputs} --output all/out.dally"), b"");
        let has_note = String::from_utf8(output.stderr).unwrap().contains("includes the output");
        assert_eq!((output.status.success(), has_note), (true, is_noted), "{inputs}");
        assert_eq!(folder.json("inspect all/out.dally --json")["rows"], rows);
    }
}
