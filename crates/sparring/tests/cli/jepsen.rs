//! Jepsen's histories, judged against the models that come for them.

use crate::harness::*;

/// The verdict and its line.
fn judged(model: &str, history: &str) -> (String, Option<u64>) {
    let command = format!("sparring judge examples/jepsen/{model}.spar --json");
    let outcome = Folder::new().shell(&command, history);
    let result: serde_json::Value = serde_json::from_str(&outcome.out).unwrap();
    (result["verdict"].as_str().unwrap_or(&outcome.out).to_owned(), result["line"].as_u64())
}

#[test]
fn one_value_decides_each_sample() {
    for (model, file, last, right, wrong, line) in [
        ("register", "register.edn", "1}", "3}", "1}", 16),
        ("registers", "registers.txt", "[7 2]", "[7 1]", "[7 nil]", 11),
        ("kv", "kv.edn", "\"acb\"}]", "\"abc\"}]", "\"ab\"}]", 11),
        ("queue", "queue.edn", "2}", "1}", "2}", 11),
        ("set", "set.edn", "[2 1]}", "[1]}", "[2]}", 8),
    ] {
        let sample = std::fs::read_to_string(root().join("examples/jepsen").join(file)).unwrap();
        let start = sample.trim_end().strip_suffix(last).unwrap();
        assert_eq!(judged(model, &format!("{start}{right}")), ("pass".to_owned(), None), "{file}");
        assert_eq!(judged(model, &format!("{start}{wrong}")), ("fail".to_owned(), Some(line)), "{file}");
    }
}

#[test]
fn a_failed_write_never_takes_effect_and_an_unknown_one_at_most_once() {
    let reads = |values: &[&str]| -> String {
        values.iter().map(|value| format!("1 :invoke :read nil\n1 :ok :read {value}\n")).collect()
    };
    let verdict = |history: String| judged("register", &format!("0 :invoke :write 1\n{history}")).0;
    assert_eq!(verdict(reads(&["1"]) + "0 :fail :write 1"), "fail");
    for ending in ["0 :info :write 1\n", ""] {
        assert_eq!(verdict(ending.to_owned() + &reads(&["nil", "nil"])), "pass");
        assert_eq!(verdict(ending.to_owned() + &reads(&["nil", "1"])), "pass");
        assert_eq!(verdict(ending.to_owned() + &reads(&["1", "nil"])), "fail");
        let overwritten = reads(&["1"]) + "1 :invoke :write 2\n1 :ok :write 2\n" + &reads(&["1"]);
        assert_eq!(verdict(ending.to_owned() + &overwritten), "fail");
    }
}

#[test]
fn a_failed_cas_is_checked_if_the_model_names_it() {
    let model = std::fs::read_to_string(root().join("examples/jepsen/register.spar")).unwrap();
    let history = "0 :invoke :write 1\n0 :ok :write 1\n0 :invoke :cas [1 2]\n0 :fail :cas [1 2]";
    let folder =
        Folder::new().with("strict.spar", model.replace("differs", "cas_fail")).with("h.txt", history);
    folder.run("judge examples/jepsen/register.spar h.txt").exits(0);
    folder.run("judge strict.spar h.txt").exits(1).says("h.txt:4");
}

#[test]
fn a_file_may_be_one_line_of_any_length() {
    let pair = "{:process 0 :type :invoke :f :read} {:process 0 :type :ok :f :read} ";
    let folder = Folder::new().with("h.edn", format!("[{}]", pair.repeat(20_000)));
    assert_eq!(folder.json("judge examples/jepsen/register.spar h.edn", 0)["events"], 40_000);
}

#[test]
fn a_failure_before_a_bad_line_stands() {
    let history = |value| format!("0 :invoke :write 1\n1 :invoke :read nil\n1 :ok :read {value}\n0 :ok :wr");
    assert_eq!(judged("register", &history(2)), ("fail".to_owned(), Some(3)));
    Folder::new()
        .shell("sparring judge examples/jepsen/register.spar", &history(1))
        .exits(2)
        .says("<stdin>:4");
}
