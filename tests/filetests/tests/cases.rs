//! Runs the files in `cases`.

use std::fs;
use updraft_filetests::case;

#[test]
fn every_case_gives_its_recorded_result() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases")).unwrap() {
        let path = entry.unwrap().path();
        let cases = case::split(&fs::read_to_string(&path).unwrap());
        assert!(!cases.is_empty(), "{} has no case", path.display());
        let check = |case: &String| case::check(case).unwrap_or_else(|error| panic!("{error}\nin {case}"));
        let results: Vec<String> = cases.iter().map(check).collect();
        if std::env::var_os("UPDRAFT_BLESS").is_some() {
            fs::write(&path, results.join("\n")).unwrap();
            continue;
        }
        for (case, result) in cases.iter().zip(&results) {
            assert!(case == result, "{} records\n{case}\nbut UPDRAFT_BLESS=1 would write\n{result}", path.display());
        }
    }
}
