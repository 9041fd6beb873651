//! Text that may be misread: it is read rightly, or the guess is told.

use crate::support::Folder;

/// Converts each text with its flags. A text that starts with `{` is JSON, and `|` ends a file.
fn transcript(cases: &[(&str, &str)]) -> String {
    let entry = |(text, flags): &(&str, &str)| {
        let (folder, mut line) = (Folder::new(), String::from("convert"));
        for (name, content) in ["a", "b"].into_iter().zip(text.split('|')) {
            folder.write(name, content);
            line += &format!(" {name}");
        }
        let line = format!("{line} - --to jsonl {flags}");
        format!("{text:?}\n{}", folder.transcript(&[line.trim_end()]))
    };
    cases.iter().map(entry).collect::<Vec<_>>().join("\n")
}

#[test]
fn quotes_and_headers() {
    let text = transcript(&[
        ("id\ttext\n1\t\"hello\n2\tfoo\n3\t12 inch\"\n4\tx\n", ""),
        ("id\ttext\n1\t\"hello\n2\tfoo\n3\t12 inch\"\n4\tx\n", "--no-quotes"),
        ("id,text\r1,\"a\r2,b\"\r", ""),
        ("id,text\n1,\"two\nlines\"\n", ""),
        ("a,b,c\n1,2,\"x\n3\",4,y\n5,6,z\n", ""),
        ("a,b\n1,\"say \\\"hi\\\", ok\"\n2,x\n", ""),
        ("a,b\n1,\"say \\\"hi\\\" ok\"\n", ""),
        ("a,b\n1,\"12\\\"\"\n", ""),
        ("price\n1,5\n2,25\n", ""),
        ("price\n1,5\n2,25\n", "--delimiter ;"),
        ("Sales,,\nDE,1,2\nFR,3,4\n", ""),
        (",a\n0,1\n", ""),
    ]);
    insta::assert_snapshot!(text);
}

#[test]
fn semicolons_win_over_commas_that_fit_too_and_the_guess_is_told() {
    let text = "name, first;price, EUR\nSmith, Ann;1,50\n";
    let guessed = transcript(&[(text, "")]);
    assert!(guessed.contains(r#"{"name, first":"Smith, Ann","price, EUR":1.5}"#), "{guessed}");
    assert!(guessed.contains("though ',' fits too; --delimiter settles it"), "{guessed}");
    assert!(!transcript(&[(text, "--delimiter ;")]).contains("fits too"));
}

#[test]
fn numbers() {
    let text = transcript(&[
        ("ip;v\n192.168.100.200;1,5\n172.217.169.110;2,5\n", ""),
        ("id,items\n1,\"101,102\"\n2,\"103,104,105\"\n", ""),
        ("id,items\n1,\"1,2\"\n", ""),
        ("n\n1'234\n", ""),
        ("code,x,y\n12e3,1e3,1e-3\n1234,0.5,1e3\n", ""),
        ("sum,share\n$1234.5,5%\n", ""),
        ("ver;price;qty\n1.2;1,50;1.200\n", ""),
        ("ver;price;qty\n1.2;1,50;1.200\n", "--decimal comma"),
        ("price\tqty\n1,50\t1.200\n", ""),
        ("a;b\n1.234;1\n|a;b\n2,5;1\n", ""),
        ("a,b\n1.5,1.234\n", ""),
    ]);
    insta::assert_snapshot!(text);
}

#[test]
fn dates() {
    let text = transcript(&[
        ("a,b\n25/03/2026,03/04/2026\n", ""),
        ("a,b,c\n25/03/2026,03/25/2026,03/04/2026\n", ""),
        ("d\n25/03/2026\n|d\n03/04/2026\n", ""),
        ("{\"d\":\"03/25/2026\"}|{\"d\":\"03/04/2026\"}", ""),
        ("d\n03.04.2026\n", ""),
        ("d\n03.04.2026\n", "--dates month-first"),
        ("{\"v\":\"1.2.2024\",\"w\":\"1.1.2024\"}", ""),
        ("d\n3/25/26\n", ""),
        ("d,v\n3/4/68,1.2.26\n25-Mar-69,1.3.26\n", "--dates month-first"),
        ("d\n3/4/26\n3/25/26\n", "--schema \"d date\""),
        ("d\n3/4/26\n", "--schema \"d date\""),
    ]);
    insta::assert_snapshot!(text);
}

#[test]
fn declared_types() {
    let text = transcript(&[
        ("a,b\n1.0,1\n-200.00,0\n10,yes\n", "--schema \"a int32, b bool\""),
        ("a\n1.50\n", "--schema \"a int64\""),
        ("a\n2\n", "--schema \"a bool\""),
        ("a\n0e-60\n1e-60\n", "--schema \"a float32\""),
        ("a\n1e-400\n", "--schema \"a float64\""),
        ("a\n1\n", "--schema \"a list<int8>\""),
    ]);
    insta::assert_snapshot!(text);
}
