//! Use-case tables, and tests for people.

use serde_json::json;

use crate::harness::*;

const CASE: &str = "examples/multimedia-message/purposes.spar";
const PHONE: &str = "target/release/examples/phone";
const DOOR: &str = "Café door,,,
,,,
Main Flow,,,
From Step: START,,,
To Step:,END,,
Step Id,User Action,System State,System Response
1M,Enter <Code>,<Code> = <Secret>,\"Green light, and a click\"
,,,
2M,Push,The door is not jammed,= It opens
Alternative Flow,,,
From Step: START,,,
To Step: 1M,,,
Step Id,User Action,System State,System Response
1A,Enter <Code>,<Code> <> <Secret>,Red light at <Time>
";

#[test]
fn one_symbolic_test_runs_for_three_folder_sizes_and_finds_the_fault_in_resuming() {
    let folder = Folder::new();
    folder.run(&format!("generate {CASE} --purpose AlertWhileTyping --out test.json")).exits(0);
    for size in [1000, 1500, 2000] {
        let run = |system: String, status| {
            folder.json(&format!("run test.json --set FolderSize={size} --run '{PHONE} {system}'"), status)
        };
        assert_eq!(run(size.to_string(), 0)["inputs"], 10);
        assert_eq!(count_inputs(&run((size + 1).to_string(), 1)["trace"]), 1);
        let failure = run(format!("{size} --forgetful"), 1);
        assert_eq!(
            strings(&failure["trace"])[8..],
            ["?choose_ok", "!the_dialog_is_closed", "?choose_insert", "!That option is not available"]
        );
    }
    folder.run(&format!("generate {CASE} --interruptions --out each.json")).exits(0);
    let each = folder.json(
        &format!("run each.json --set FolderSize=1000 --run '{PHONE} 1000 --forgetful' --keep-going"),
        1,
    );
    let failed = each["tests"].as_array().unwrap().iter().filter(|test| test["verdict"] == "fail");
    assert_eq!(
        json!([each["passed"], failed.map(|test| &test["name"]).collect::<Vec<_>>()]),
        json!([7, ["IncomingAlert_at_After_3M"]])
    );
}

#[test]
fn a_plan_can_be_thousands_of_steps_long() {
    let result = Folder::new().json(
        &format!(
            "test {CASE} --purpose FullFolder --set FolderSize=2000 --run '{PHONE} 2000' --run-length 30000"
        ),
        0,
    );
    assert_eq!(json!([result["inputs"], result["resets"]]), json!([12_006, 0]));
}

#[test]
fn a_table_means_the_same_however_it_is_saved() {
    let cells = |separator: &str| DOOR.replace(", and", "§").replace(',', separator).replace('§', ", and");
    let utf16: Vec<u8> =
        format!("\u{feff}{}", cells("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin: Vec<u8> = cells(";").replace('\n', "\r\n").chars().map(|c| c as u8).collect();
    let markdown = cells(" | ")
        .lines()
        .map(|line| {
            format!(
                "| {} |\n",
                line.replace('"', "").replace("Step Id", "**Step ID**").replace("<Code>", "\\<Code\\>")
            )
        })
        .collect::<String>();
    let respelled = DOOR.replace(
        "Step Id,User Action,System State,System Response",
        "STEP,action ,Pre-condition,Expected result",
    );
    let folder = Folder::new()
        .with("a.csv", DOOR)
        .with("b.CSV", latin)
        .with("c.tsv", utf16)
        .with("d.md", markdown)
        .with("e.csv", respelled);
    let text = folder
        .run("weave a.csv")
        .exits(0)
        .says("param Secret: int\n")
        .says("param the_door_is_not_jammed: bool = true");
    let text = text.says("enter_code?(new_Code) if new_Code != Secret { Code = new_Code } then red_light_at_time!(_) -> Start").out;
    for name in ["b.CSV", "c.tsv", "d.md", "e.csv"] {
        assert_eq!(folder.run(&format!("weave {name}")).exits(0).out, text, "{name}");
    }
}

#[test]
fn a_bad_table_is_refused_with_its_row() {
    for (old, new, says) in [
        ("To Step: 1M", "To Step: 9M", "unknown step id `9M`\n --> t.csv:12"),
        ("1A,", "2M,", "used twice\n --> t.csv:14"),
        ("2M,Push", ",Push", "no id\n --> t.csv:9"),
        ("= It opens", "It opens, slowly", "more cells than the table has columns\n --> t.csv:9"),
        ("<Code> <> <Secret>", "<Code> > true", "t.csv:"),
        ("a click\"", "a click", "never closed\n --> t.csv:7"),
        ("System Response\n1M", "Remark\n1M", "no column `System Response`\n --> t.csv:6"),
    ] {
        let outcome = Folder::new().with("t.csv", DOOR.replace(old, new)).run("check t.csv").exits(2);
        assert!(outcome.err.replace("\n  -->", "\n -->").contains(says), "{}", outcome.err);
    }
}

#[test]
fn tests_come_as_numbered_steps_whose_cells_stay_text() {
    let purpose = "import \"door.csv\"  purpose Enter { state S { it_opens! -> accept } }";
    let folder = Folder::new().with("door.csv", DOOR).with("m.spar", purpose);
    let steps = folder
        .run("generate m.spar --purpose Enter --set Secret=42 --to markdown")
        .exits(0)
        .says("- Secret = 42\n- the door is not jammed: yes");
    steps.says(
        "| 1 | Enter 42 | Green light, and a click |  |\n| 2 | Push | = It opens | the verdict is pass |",
    );
    folder.run("generate m.spar --purpose Enter --out steps.csv").exits(0);
    assert!(
        folder
            .read("steps.csv")
            .contains("\"Enter\",\"2\",\"Push\",\"'= It opens\",\"the verdict is pass\",\"\"\r\n")
    );
    let steps =
        folder.run("generate examples/models/popup.spar --goal Covered --retries 1 --to markdown").exits(0);
    steps.says("| 1 | Wait | Either (a) popup<br>or (b) Nothing happens | after (a), the verdict is pass<br>after (b), go to step 2 |");
}

#[test]
fn a_person_carries_out_a_test() {
    let folder = Folder::new()
        .with("door.csv", DOOR)
        .with("m.spar", "import \"door.csv\"  purpose Enter { state S { it_opens! -> accept } }");
    folder.run("generate m.spar --purpose Enter --set Secret=42 --out test.json").exits(0);
    let answer = |answers: &str| folder.shell("sparring run test.json --manual", answers);
    answer("\n1\n7\n= It opens\n0\n").exits(0).says("Do: Enter 42").says("1  Green light, and a click");
    answer("\n1\nit sticks\nn\n0\n").exits(1).says("stayed silent");
    answer("\n1\nit sticks\ny\n").exits(1).says("!it sticks");
    answer("\n1\n").exits(3);
}

const HEAD: &str = "| Step Id | User Action | System State | System Response |\n|---|---|---|---|\n";

fn weave(table: &str) -> Outcome {
    Folder::new().with("t.md", table).run("weave t.md")
}

#[test]
fn a_condition_that_looks_like_a_formula_must_be_one() {
    let with = |condition: &str| weave(&format!("{HEAD}| 1M | Pay <N> | {condition} | Paid |"));
    for (condition, says) in [
        ("<N> >= 1,000", "without separators"),
        ("0 < <N> < 10", "two values at a time"),
        ("<N> > 2.5", "numbers are whole"),
        ("<N> => 5", "write >= or <="),
        ("<N> > 5 EUR", "cannot read the condition"),
        ("<N> 5", "cannot read the condition"),
        ("<N> = dark red", "\"quotes\""),
        ("<N> = red", "write \"red\""),
        ("<N> <> \"a\" and red = <N>", "write \"red\""),
        ("<N> in [red, green]", "write \"red\""),
    ] {
        with(condition).exits(2).says(says).says("t.md:3");
    }
    with("<N> is 5").exits(0).says("no value is checked").says("t.md:3");
    for (condition, says) in [
        ("<N> = \"red\"", "if new_N == \"red\""),
        ("0 < <N> and <N> < 10", "if 0 < new_N && new_N < 10"),
        ("<N> < limit", "param limit: int"),
        ("Door is open", "param door_is_open: bool"),
        ("<N> = \"this is 2.5 & more\"", "if new_N == \"this is 2.5 & more\""),
        ("Drawer 2 is shut", "param drawer_2_is_shut: bool"),
    ] {
        assert_eq!(with(condition).exits(0).says(says).err, "");
    }
}

#[test]
fn a_flow_goes_on_however_its_to_step_is_spelled() {
    let with = |above: &str, below: &str| {
        let main = format!("{HEAD}| 1M | Open | | Menu |\n| 2M | Save | | Saved |");
        weave(&format!(
            "{main}\n## Alternative flow\nFrom Step: 1M\n{above}\n{HEAD}| 1A | Cancel | | Cancelled |\n{below}"
        ))
    };
    for line in
        ["Return to Step: 1M", "Goto: 1M", "Go to step 1M.", "**Resumes at:** step 1m", "Next step: 1M"]
    {
        for outcome in [with(line, ""), with("", line)] {
            assert_eq!(outcome.exits(0).says("cancelled! -> Start").err, "", "{line}");
        }
    }
    with("To Step: END", "Goto: 1M").exits(2).says("has the To Step `END` already, in row 7");
    weave(&format!("{HEAD}| 1M | Open | | Menu |\nGoto: 1M")).exits(0).says("menu! -> Start");
    with("Afterwards, all is as before 1M.", "").exits(0).says("names the step 1M").says("t.md:7");
}

#[test]
fn a_flow_in_columns_is_not_split_by_its_spelling() {
    let table = "Step,Action,Response,Flow,From,To\n1,Open,Menu,Main,START,END\n2,Save,Saved,MAIN,Start.,End";
    let with = |table: &str| Folder::new().with("t.csv", table).run("weave t.csv");
    for table in [table, &table.replace("END", "2")] {
        with(table).exits(0).says("menu! -> After_1");
    }
    with(&table.replace("END", "1")).exits(2).says("has the To Step `1` already");
}

#[test]
fn no_check_is_lost_in_silence() {
    weave(&format!("{HEAD}| 1M | Enter <PIN> | | Hello <Pin> |"))
        .exits(2)
        .says("`<Pin>` is spelled `<PIN>` in row 3");
    weave(&format!("{HEAD}| 1M | Pay <Amount> | | Paid <Amout> |")).exits(0).says("did you mean `<Amount>`");
    weave(&format!("{HEAD}| 2M | Close | Bye |"))
        .exits(0)
        .says("its `System Response` is empty")
        .says("t.md:3");
    let headed = |heading: &str| {
        weave(&(HEAD.replace("System State", heading) + "| 1M | Enter <N> | <N> > 5 | Menu |"))
    };
    headed("System Status").exits(0).says("if new_N > 5");
    headed("Sytsem State").exits(0).says("the column `Sytsem State` is passed over");
    assert_eq!(headed("Notes").exits(0).err, "");
}

#[test]
fn a_cell_is_the_text_that_markdown_shows_with_its_placeholders() {
    for (cell, template) in [
        ("Enter `<Code>`", "Enter {Code}"),
        ("Enter <Code> and <B> <I>", "Enter {Code} and {B} {I}"),
        ("Enter <code>", "Enter {code}"),
        ("`Enter <b>` and `<Em>`", "Enter {b} and {Em}"),
        ("Enter <code><Code></code>, <b>now</b><br>", "Enter {Code}, now"),
        ("Enter <span class=\"x\">&lt;Code&gt;</span>&nbsp;&eacute;", "Enter {Code} é"),
        ("**Enter** *\\<Code\\>* _now_ <!-- x -->", "Enter {Code} now"),
        ("Press [Save](ui.md) or `a|b` or c\\|d", "Press Save or a|b or c|d"),
        ("Dial *21*# or 2*3*4 or ****", "Dial *21*# or 2*3*4 or ****"),
        ("Pick <Cafe\u{301}>", "Pick {Café}"),
        ("**Find: **[a-z]*-[0-9]*", "Find: [a-z]*-[0-9]*"),
        ("Mail <a@example.org>", "Mail <a@example.org>"),
    ] {
        let outcome = weave(&format!("{HEAD}| 1M | {cell} | | Done |")).exits(0);
        assert_eq!(outcome.says(&format!(" as \"{template}\\n\"")).err, "", "{cell}");
    }
    let rows = "| 1M | Pay <N> | `<N>` = 1 || `<N>`*2*3 = 12 | Paid |\n<!--\n| 2M | Gone | | Gone |\n-->";
    for table in [format!("{HEAD}{rows}"), format!("```\n{HEAD}```\n{rows}"), format!("> {HEAD}  {rows}")] {
        let woven = weave(&table).exits(0).says("if new_N == 1 || new_N * 2 * 3 == 12").says("paid! -> End");
        assert_eq!(woven.err, "");
    }
    weave(&format!("{HEAD}\n| 1M | Pay | | Paid | twice |")).exits(2).says("more cells").says("t.md:4");
    weave(&format!("{HEAD}| 1M | Pay | | Paid |\n\n<!-- to do")).exits(0).says("never closed").says("t.md:5");
    weave(&format!("{HEAD}| 1M | Pay | | <b>Paid |")).exits(0).says("`<b>` is never closed");
    weave(&format!("{HEAD}| 1M | Pay | | Paid ~~twice~~ |")).exits(0).says("struck out");
    weave(&format!("{HEAD}| 1M | Enter <first-name> | | Done |")).exits(0).says("is read as text");
}

#[test]
fn the_first_table_of_the_manual_means_what_it_says() {
    let manual = std::fs::read_to_string(root().join("docs/use-cases.md")).unwrap();
    let table = manual.split("```").nth(1).unwrap().trim_start_matches("markdown");
    assert_eq!(weave(table).exits(0).says("enter_code?(new_Code) if new_Code == Secret").err, "");
}

#[test]
fn a_misspelt_variable_is_named() {
    let with = |shown: &str, update: &str| {
        let head = "| Variable | Initial |\n| Tries | 3 |\n\n| Step | Action | State | Response | Update |";
        weave(&format!("{head}\n| 1M | Enter <Pin> | <Pin> <> <Secret> | {shown} | {update} |")).exits(0)
    };
    for (slip, meant) in [("Trys", "Tries"), ("Try", "Tries"), ("Pni", "Pin"), ("Secrte", "Secret")] {
        with(&format!("<{slip}>"), "")
            .says(&format!("gives `<{slip}>` a value"))
            .says(&format!("mean `<{meant}>`"));
    }
    with("<Tries>", "<Trys> -= 1").says("nothing else uses `<Trys>`");
    assert_eq!(with("<Tries> left at <Time>, <Min> <Pin2>", "<Tries> -= 1").err, "");
}

#[test]
fn an_alternative_that_the_system_begins_need_not_happen_while_the_user_can_go_on() {
    let silence = |second: &str, condition: &str, status| {
        let main = format!("| Variable | Initial |\n| Left | 0 |\n\n{HEAD}| 1M | Open | | Menu |\n{second}");
        let other = format!(
            "Alternative flow\nFrom Step: 1M\n{HEAD}| 1A | | {condition} | Expired |\n| 2A | | | Bye |"
        );
        let folder = Folder::new().with("t.md", format!("{main}\n{other}"));
        let judge = |rest: &str| folder.shell("sparring judge t.md", &format!("?open\n!menu\n{rest}"));
        judge("delta\n").exits(status);
        judge("!expired\n!bye\ndelta\n").exits(0);
        judge("!expired\ndelta\n").exits(1);
    };
    silence("| 2M | Pay | | Paid |", "", 0);
    silence("| 2M | Pay <N> | <N> > 0 | Paid |", "<Left> = 0", 0);
    silence("| 2M | Pay | <Left> = 0 | Paid |", "", 0);
    silence("", "", 0);
    silence("| 2M | Pay | <Left> > 0 | Paid |", "<Left> = 0", 1);
    silence("| 2M | | | Offer |", "", 1);
}

#[test]
fn a_failure_names_its_step() {
    let table = format!("{HEAD}| 1M | Pay <N> | <N> > 0 | Paid <N> |\n| 2M. | | | Receipt |");
    let folder = Folder::new().with("t.md", table);
    let judge = |log: &str| folder.shell("sparring judge t.md", log);
    judge("?pay_n(1)\n!paid_n(2)\n").exits(1).says("refused  step 1M: paid_n!(N)").says("step 1M, t.md:3");
    judge("?pay_n(1)\n!paid_n(1)\ndelta\n").exits(1).says("After_1M (step 2M)").says("step 2M, t.md:4");
    judge("?pay_n(0)\ndelta\n").exits(3).says("refused  step 1M: pay_n?");
}

#[test]
fn steps_for_people_name_every_other_legal_result() {
    let purpose =
        "input go(x: int), on  output a(x: int), b, done  purpose P { state A { done! -> accept } }";
    for (states, says) in [
        ("state S { go?(x) if x == 1 then done!  go?(x) if x == 1 then b! }", "b\" comes instead"),
        ("state S { go?(x) if x == 1 then done!  go?(x) if x == 1 -> S }", "if nothing happens instead"),
        ("state S { go?(_) -> T }  state T { done!  tau -> U }  state U { b! }", "b\" comes instead"),
        ("state S { go?(_) then done!  b! }", "b\" comes first"),
        ("state S { go?(_) then a!(n) if n > 5 then done! }", "a(n) if n > 5\" comes instead"),
        ("state S { go?(_) then a!(_) then done! }", "a(_)\" will do as well"),
        (
            "state S { on? -> T  on? -> U  go?(_) -> V }  state T { go?(_) then done! }  state U {}  state V { go?(_) -> T }",
            "may not say what happens",
        ),
        ("state S { go?(_) then done! -> T }  state T { b! }", "pass, whatever follows"),
    ] {
        let folder = Folder::new().with("m.spar", format!("{states} {purpose}"));
        for (form, quote, escape) in [("markdown", "\"", "\\"), ("csv", "\"\"", "\r")] {
            let text = folder.run(&format!("generate m.spar --purpose P --to {form}")).exits(0).out;
            assert!(text.replace(escape, "").contains(&says.replace('"', quote)), "{states}\n{text}");
        }
    }
    let folder =
        Folder::new().with("m.aut", "des (0, 3, 3)\n(0, \"?go\", 1)\n(0, \"!b\", 0)\n(1, \"!done\", 2)\n");
    for assumption in ["queued", "input-eager", "nondeterministic"] {
        folder
            .run(&format!("generate m.aut --goal 2 --assume {assumption} --to markdown"))
            .exits(0)
            .says("| 1 | go | done")
            .says("if \"b\" comes first");
    }
}

#[test]
fn a_setting_that_could_have_no_effect_is_refused() {
    let model = "param cap: int = 1  input go  output is(n: int)  state S { go? then is!(cap) }";
    let folder = Folder::new().with("m.spar", model);
    folder.run("generate m.spar --set cap=5 --out t.json").exits(0);
    folder.run("convert t.json --set cap=5 --to csv").exits(0).says("is(5)");
    for command in ["run t.json --run cat", "convert t.json --to csv", "convert t.json"] {
        folder.run(&format!("{command} --set cap=7")).exits(2).says("generated with cap=5");
    }
}
