//! Properties as people type them.

use updraft_ir::Target;
use updraft_runtime::device::{Api, SettingError, Settings, profiles};

pub fn parse(properties: &[(&str, &str)]) -> Result<Settings, SettingError> {
    Settings::parse(|name| properties.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned()))
}

#[test]
fn case_and_spaces_do_not_matter() {
    let settings = parse(&[
        ("tornado.spirv.runtimes", " LevelZero , OPENCL,levelzero,"),
        ("tornado.spirv.version", " 1.4 "),
        ("tornado.spirv.levelzero.extended.memory", "False"),
        ("updraft.dump.target", "GFX950, sm_90"),
        ("updraft.cache.dir", " /My Files/É "),
        ("tornado.opencl.priority", ""),
    ]);
    let expected = Settings {
        spirv_runtimes: Some(vec![Api::LevelZero, Api::OpenCl]),
        spirv_version: Some((1, 4)),
        no_extended_memory: true,
        dump_targets: ["gfx950", "sm_90"].map(|name| (name.to_owned(), profiles::named(name).unwrap())).into(),
        cache_folder: Some("/My Files/É".into()),
        ..Settings::default()
    };
    assert_eq!(settings, Ok(expected));
}

#[test]
fn a_tilde_that_starts_a_path_is_the_home_folder() {
    for (typed, meant) in [("~/k", "/home/me/k"), ("~", "/home/me"), ("~k", "~k"), ("/a/~/k", "/a/~/k")] {
        let settings = parse(&[("user.home", "/home/me"), ("updraft.cache.dir", typed)]).unwrap();
        assert_eq!(settings.cache_folder, Some(meant.into()));
    }
}

#[test]
fn a_bad_value_names_the_flag_and_what_is_allowed() {
    for (name, value, allowed) in [
        ("tornado.spirv.runtimes", "opencl,vulkan", "a list of opencl and levelzero"),
        ("tornado.spirv.runtimes", ",", "a list of opencl and levelzero"),
        ("tornado.spirv.version", "1.7", "a version from 1.0 to 1.6"),
        ("tornado.spirv.version", "2", "a version from 1.0 to 1.6"),
        ("tornado.spirv.levelzero.extended.memory", "yes", "true or false"),
        ("tornado.ptx.priority", "high", "a whole number"),
        ("updraft.dump.target", "h100", "any of sm_52, sm_61, sm_75, sm_80"),
        ("updraft.device.without", "double", "any of fp64, denormals"),
    ] {
        let message = parse(&[(name, value)]).unwrap_err().to_string();
        assert!(message.starts_with(&format!("-D{name}={value} is not valid: expected {allowed}")), "{message}");
    }
}

#[test]
fn a_switch_with_no_value_is_on() {
    assert_eq!(parse(&[("updraft.sanitize", "")]), parse(&[("updraft.sanitize", "true")]));
    assert_ne!(parse(&[("updraft.sanitize", "")]), parse(&[]));
}

#[test]
fn capabilities_are_masked() {
    let all = "fp64,denormals,exact-division,large-local-memory,large-groups";
    let masked = parse(&[("updraft.device.without", all)]).unwrap().restrict(Target::H100);
    let expected = Target {
        fp64: false,
        denormals: false,
        exact_division: false,
        local_memory: 16 * 1024,
        max_group_size: 64,
        ..Target::H100
    };
    assert_eq!(masked, expected);
    assert_eq!(Settings::default().restrict(Target::H100), Target::H100);
}

#[test]
fn only_amd_gpus_with_the_instructions_get_matrix_cores() {
    for name in ["gfx942:sramecc+:xnack-", "gfx950"] {
        assert!(profiles::has_matrix_cores(name), "{name}");
    }
    for name in ["gfx90a:sramecc+:xnack-", "gfx906", "gfx1100", "Ellesmere", ""] {
        assert!(!profiles::has_matrix_cores(name), "{name}");
    }
}
