//! What `--out` does to the files around it.

use std::os::unix::fs::PermissionsExt;

use crate::harness::Folder;

const MODEL: &str = "des (0,2,2)\n(0,\"?a\",1)\n(1,\"!x\",0)\n";
const WRITERS: [&str; 7] = [
    "draw m.aut",
    "arena m.aut",
    "convert m.aut",
    "generate m.aut",
    "suite m.aut",
    "weave m.spar",
    "sequence m.aut",
];

fn folder() -> Folder {
    Folder::new().with("m.aut", MODEL).with("m.spar", "input a output x state S { a? then x! }")
}

#[test]
fn a_link_and_the_permissions_of_its_file_stay() {
    let folder = folder().with("real.aut", "old");
    folder
        .shell("chmod 600 real.aut; mkdir d; ln -s ../real.aut d/link.aut; ln -s new.aut dangling.aut", "")
        .exits(0);
    for (link, real) in [("d/link.aut", "real.aut"), ("dangling.aut", "new.aut")] {
        folder.run(&format!("convert m.aut -o {link}")).exits(0);
        assert!(folder.path(link).is_symlink());
        assert_eq!(folder.read(real), MODEL);
    }
    assert_eq!(folder.path("real.aut").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    folder.shell("ln -s loop loop; sparring convert m.aut -o loop", "").exits(2).says("cannot write loop");
    assert!(!folder.run("convert m.aut -o no/m.aut").exits(2).err.contains(".tmp"));
}

#[test]
fn an_open_descriptor_is_written_to_and_not_replaced() {
    let folder = folder().with("all", "first\n");
    folder.shell("ln -s /dev/fd/3 link; sparring convert m.aut -o link 3>>all", "").exits(0);
    assert_eq!(folder.read("all"), format!("first\n{MODEL}"));
}

#[test]
fn a_dash_is_standard_output() {
    let folder = folder();
    for command in &WRITERS[..6] {
        let plain = folder.run(&format!("{command} --seed 1")).exits(0).out;
        assert_eq!(folder.run(&format!("{command} --seed 1 -o -")).exits(0).out, plain);
    }
    folder.run("sequence m.aut -o -").exits(2).says("needs a file");
    assert!(!folder.path("-").exists());
}

#[test]
fn no_command_writes_over_its_model() {
    let folder = folder();
    for command in WRITERS {
        let model = command.split(' ').nth(1).unwrap();
        folder.run(&format!("{command} -o ./{model}")).exits(2).says("which this command reads");
    }
    assert_eq!(folder.read("m.aut"), MODEL);
}

#[test]
fn a_file_has_the_form_that_its_extension_names() {
    let folder = folder();
    for command in ["arena m.aut", "convert m.aut", "generate m.aut", "weave m.spar"] {
        folder.run(&format!("{command} -o x.svg")).exits(2).says("sparring draw");
        folder.run(&format!("{command} -o x.DOT")).exits(0);
        assert!(folder.read("x.DOT").contains("digraph"), "{command}");
    }
    folder.run("arena m.aut -o x.json").exits(0);
    assert_eq!(folder.read("x.json"), folder.run("arena m.aut --json").out);
}

#[test]
fn traces_of_an_earlier_run_are_kept_and_pointed_out() {
    let folder = folder();
    assert!(!folder.run("test m.aut --run cat -o out").exits(1).err.contains("earlier"));
    folder.run("test m.aut --against m.aut -o out").exits(0).says("earlier run, such as out/failure.jsonl");
    assert!(folder.path("out/failure.jsonl").exists());
}

#[test]
fn the_result_of_an_earlier_shard_does_not_stand_in_for_a_run_that_broke() {
    let folder = folder();
    let shard = |system: &str| folder.run(&format!("test m.aut {system} --shard 1/1 -o out"));
    shard("--against m.aut").exits(0);
    shard("--against missing.aut").exits(2);
    folder.run("merge out").exits(2).says("has not finished");
    shard("--against m.aut").exits(0);
    folder.run("merge out").exits(0);
}

#[test]
fn jobs_take_the_folder_in_every_spelling() {
    let folder = folder();
    for (option, name) in [("-o a", "a"), ("-ob", "b"), ("-o=c", "c"), ("--out=d", "d")] {
        folder.run(&format!("test m.aut --against m.aut --jobs 2 {option}")).exits(0);
        assert!(folder.path(name).join("shard-2/result.json").exists());
    }
    folder.run("test m.aut --against m.aut --jobs 2 -o 'o{job}'").exits(2).says("a folder of its own");
}

#[test]
fn an_import_a_strategy_a_fault_and_a_suite_are_not_replaced_either() {
    let machine = "digraph { __start0 -> a; a -> a [label=\"x/0\"]; }";
    let folder = Folder::new()
        .with("part.spar", "input go\n")
        .with("whole.spar", "import \"part.spar\"\nstate A { go? -> B }\nstate B {}\n")
        .with("spec.dot", machine)
        .with("fault.dot", machine.replace("x/0", "x/1"))
        .with("tests.txt", "x\tx\n");
    folder.run("generate whole.spar --goal B --to strategy -o strategy.json").exits(0);
    for (command, file) in [
        ("weave whole.spar", "part.spar"),
        ("generate whole.spar --from strategy.json", "strategy.json"),
        ("draw strategy.json --to dot", "strategy.json"),
        ("sequence spec.dot --faults fault.dot", "fault.dot"),
    ] {
        let before = folder.read(file);
        folder.run(&format!("{command} -o {file}")).exits(2).says(&format!("would replace {file}"));
        assert_eq!(folder.read(file), before);
    }
}
