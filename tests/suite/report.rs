//! `mirc report`. The test of the page itself needs Chromium: `cargo test --test suite -- --ignored report`.

use std::fmt::Write;
use std::process::Command;

use serde_json::{Value, json};

const SMALL: &str = r#"---
name: '</script><img src=x>'
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0
    undef %7.sub0:vreg_64 = COPY $vgpr0
    %7.sub1:vreg_64 = V_MOV_B32_e32 1, implicit $exec
    %3:vreg_64 = COPY %7
  bb.1:
    INLINEASM &"<b onclick=x>%0</b><!--", 1
    S_NOP 0, implicit %3.sub1
    S_CBRANCH_SCC1 %bb.1, implicit undef $scc
  bb.2:
    S_ENDPGM 0
...
"#;

fn page(input: &str) -> String {
    let done = mirc::cli::capture(&["report", "-run-pass=register-coalescer"], input.as_bytes());
    assert_eq!(done.status, 0, "{}", String::from_utf8_lossy(&done.errors));
    String::from_utf8(done.output).unwrap()
}

#[test]
fn the_data_gives_lanes_pressure_and_edges_by_line() {
    let page = page(SMALL);
    assert!(!page.contains("<img") && !page.contains("<b "));
    let data = page.split("class=\"function\">").nth(1).and_then(|rest| rest.split("</script>").next()).unwrap();
    let data: Value = serde_json::from_str(data).unwrap();
    let input = &data["stages"][0];
    let register =
        |name: &str| input["registers"].as_array().unwrap().iter().find(|register| register["name"] == name).unwrap();
    assert_eq!(register("$vgpr0")["lanes"][0]["bounds"], json!([0, 5]));
    assert_eq!(
        register("%7")["lanes"],
        json!([{ "name": "sub0", "width": 1, "bounds": [5, 9] }, { "name": "sub1", "width": 1, "bounds": [7, 9] }])
    );
    assert_eq!(input["pressure"]["vgpr"], json!([1, 1, 1, 2, 2, 1, 1, 1, 1, 0, 0]));
    assert_eq!(input["blocks"][1], json!({ "name": "bb.1", "line": 5, "successors": [1, 2] }));
    assert_eq!(data["stages"][1]["notes"][0]["line"], 9);
}

/// 10,000 instructions in 500 blocks, with 50 values live at a time.
fn large() -> String {
    let mut text = "---\nname: large\ntracksRegLiveness: true\nbody: |\n".to_owned();
    for number in 0..10_000 {
        if number % 20 == 0 {
            writeln!(text, "  bb.{}:", number / 20).unwrap();
        }
        match number {
            ..50 => writeln!(text, "    %{number}:vgpr_32 = IMPLICIT_DEF"),
            _ if number % 3 == 0 => writeln!(text, "    %{number}:vgpr_32 = COPY %{}", number - 50),
            _ => writeln!(text, "    %{number}:vgpr_32 = V_NOT_B32_e32 %{}, implicit $exec", number - 50),
        }
        .unwrap();
    }
    text + "    S_ENDPGM 0\n...\n"
}

#[test]
#[ignore = "needs Chromium on PATH, or its path in CHROMIUM"]
fn the_page_works_in_a_browser() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    std::fs::write(
        &path,
        format!("{}<script>{}</script>", page(&(SMALL.to_owned() + &large())), include_str!("report.js")),
    )
    .unwrap();
    let mut browser = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    browser.args(["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]);
    browser.args(["--disable-quic", "--disable-sync", "--no-first-run", "--window-size=1600,900", "--dump-dom"]);
    // Chromium does not start as root with its sandbox on.
    #[cfg(unix)]
    browser.args((std::os::unix::fs::MetadataExt::uid(&path.metadata().unwrap()) == 0).then_some("--no-sandbox"));
    let done = browser
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&path)
        .output()
        .unwrap();
    let document = String::from_utf8_lossy(&done.stdout);
    let verdict = document.split("<title>").nth(1).and_then(|rest| rest.split("</title>").next());
    assert_eq!(verdict.unwrap_or(&String::from_utf8_lossy(&done.stderr)), "all checks passed");
}
