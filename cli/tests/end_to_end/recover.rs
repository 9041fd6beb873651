//! `dally recover`.

use std::fs;

use crate::support::Folder;

#[test]
fn a_cut_file_gives_its_whole_stripes_and_says_what_is_lost() {
    let folder = Folder::with_log();
    let file = fs::read(folder.path("log.dally")).unwrap();
    folder.write("cut.dally", &file[..file.len() / 8 * 5]);
    assert!(folder.fail("scan cut.dally").contains("cut short"));
    let (_, notes) = folder.run_with_notes("recover cut.dally saved.dally");
    for part in ["saved 10,000 rows in 2 stripes", "hold no whole stripe", "no footer"] {
        assert!(notes.contains(part), "{notes}");
    }
    let rows = |line| folder.run(&format!("scan {line} --format jsonl"));
    assert_eq!(rows("saved.dally"), rows("log.dally --limit 10000"));

    let report = folder.json("recover cut.dally saved.dally --json");
    assert_eq!((&report["rows"], &report["had_footer"]), (&10_000.into(), &false.into()));
    assert_eq!(report["losses"][0]["end"], file.len() / 8 * 5);
    assert!(folder.fail("recover cut.dally ./cut.dally").contains("another output"));
    folder.write("start.dally", &file[..file.len() / 8]);
    assert!(folder.fail("recover start.dally saved.dally").contains("was not replaced"));
    assert_eq!(rows("saved.dally"), rows("log.dally --limit 10000"));
    assert_eq!(folder.json("recover start.dally new.dally --json")["rows"], 0);
    folder.write("text.dally", "a,b\n1,2\n");
    assert!(folder.fail("recover text.dally none.dally").contains("cannot be recovered"));
    assert!(!folder.path("none.dally").exists());
}
