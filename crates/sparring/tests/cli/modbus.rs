//! meter.spar against the bundled device, and against a server that is not ours.

use crate::harness::*;

const TEST: &str = "test examples/models/meter.spar";

#[test]
fn each_fault_of_the_device_is_found_and_explained() {
    let folder = Folder::new();
    for (fault, trace, explanation) in [
        (
            "--swapped",
            &["?write(0, [1])", "!written(0, 1)", "?read(0, 1)", "!registers([256])"][..],
            "registers([1])",
        ),
        ("--off-by-one", &["?read(15, 1)", "!refused(3, 2)"], "allowed  !registers([0])"),
        ("--bad-checksum", &["?read(0, 7)"], "bad checksum: these bytes would be `registers`"),
    ] {
        let command = format!("{TEST} --run 'target/release/examples/meter {fault}' --seed 1");
        let result = folder.json(&command, 1);
        assert!(strings(&result["trace"]).starts_with(trace), "{fault}: {}", result["trace"]);
        folder.run(&command).exits(1).says(explanation);
    }
}

#[test]
#[ignore = "needs pymodbus"]
fn pymodbus_passes_over_a_pseudo_terminal() {
    let system = "--serial meter.tty --start 'python3 examples/modbus/server.py meter.tty'";
    let result =
        Folder::new().json(&format!("{TEST} {system} --steps 1000 --run-length 500 --patience 3s"), 0);
    assert!(result["coverage"]["covered"] == 4 && number(&result["resets"]) >= 1, "{result}");
}
