//! GraphWalker's JSON and GraphML models.

use serde_json::{Value, json};

use crate::corpus::sources;
use crate::harness::*;

const SAFE: &str = "examples/graphwalker/safe.json";

/// A drawing as yEd saves it, with each element on a line of its own from line 2 on.
fn graphml(nodes: &[&str], edges: &[(usize, usize, &str)]) -> String {
    let escaped = |label: &str| label.replace('&', "&amp;").replace('<', "&lt;").replace('\n', "&#10;");
    let mut text = "<graphml xmlns:y='urn:y'><graph>\n".to_owned();
    for (at, label) in nodes.iter().enumerate() {
        let label = escaped(label);
        text += &format!("<node id='n{at}'><data><y:NodeLabel>{label}</y:NodeLabel></data></node>\n");
    }
    for (at, (source, target, label)) in edges.iter().enumerate() {
        text += &format!("<edge id='e{at}' source='n{source}' target='n{target}'>");
        text += &format!("<data><y:EdgeLabel>{}</y:EdgeLabel></data></edge>\n", escaped(label));
    }
    text + "</graph></graphml>\n"
}

fn drawn(nodes: &[&str], edges: &[(usize, usize, &str)]) -> Folder {
    Folder::new().with("m.graphml", graphml(nodes, edges))
}

fn names(result: &Value) -> Vec<&str> {
    result["path"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["currentElementName"].as_str().unwrap())
        .collect()
}

#[test]
fn check_lists_the_graph() {
    let result = Folder::new().json(&format!("check {SAFE}"), 0);
    assert_eq!((number(&result["states"]), number(&result["transitions"])), (4, 6));
    let graph = &result["graphwalker"];
    assert_eq!((&graph["vertices"], &graph["blocked"]), (&json!(5), &json!(["e_Drill"])));
    assert_eq!(strings(&graph["requirements"]).len(), 3);
}

#[test]
fn a_system_passes_or_fails_with_its_requirements() {
    let (folder, test) =
        (Folder::new(), format!("test {SAFE} --seed 1 --run 'sh examples/graphwalker/safe.sh"));
    for how in ["--coverage 100", "--generator", "--generator 'weighted_random(edge_coverage(100))'"] {
        let coverage = &folder.json(&format!("{test}' {how}"), 0)["coverage"];
        assert!(coverage["covered"] == 6 && coverage["requirements"]["covered"] == 3, "{how}: {coverage}");
    }
    let result = folder.json(&format!("{test} --grudging'"), 1);
    assert_eq!(strings(&result["trace"]).last(), Some(&"!v_Alarm"));
    folder.run(&format!("generate {SAFE} --out suite.json")).exits(0);
    folder.run("run suite.json --run 'sh examples/graphwalker/safe.sh'").exits(0);
}

#[test]
fn requirements_can_be_the_criterion() {
    let edges = [(0, 1, "e_In"), (1, 2, "e_On REQTAG=r1, r 2"), (1, 3, "e_Aside"), (3, 3, "e_Stay")];
    let folder = drawn(&["Start", "v_A", "v_B\nREQTAG:r3", "v_C", "v_Far\nREQTAG:r4"], &edges);
    let test = "test m.graphml --against m.graphml --cover requirements";
    let coverage = &folder.json(&format!("{test} --coverage 75"), 0)["coverage"];
    assert_eq!(coverage["requirements"], json!({ "covered": 3, "total": 4, "uncovered": ["r4"] }));
    assert!(coverage["covered"] == 3 && coverage["transitions"]["covered"] == 2, "{coverage}");
    folder.run(&format!("{test} --coverage 100")).exits(0).says("3 of 4 covered; not r4");
}

#[test]
fn the_offline_path_has_one_element_a_line() {
    let folder = Folder::new();
    let generator = "a_star(reached_vertex(v_Open)) a_star(reached_edge(e_Close))";
    let lines = folder.run(&format!("generate {SAFE} --generator '{generator}'")).exits(0).out;
    let expected = ["e_PowerOn", "v_Locked", "e_RightCode", "v_Open", "v_Open", "e_Close", "v_Locked"];
    assert_eq!(lines, expected.map(|name| format!("{{\"currentElementName\":\"{name}\"}}\n")).concat());
    let again = || folder.run(&format!("generate {SAFE} --offline --seed 5")).exits(0).out;
    assert_eq!(again(), again());
    let either = folder.json(&format!("generate {SAFE} --generator 'random(length(1000) or length(40))'"), 0);
    assert!((40..43).contains(&names(&either).len()), "{either}");
    folder.run(&format!("generate {SAFE} --generator 'random(never)'")).exits(2).says("without an end");
    folder
        .run(&format!("generate {SAFE} --generator 'a_star(reached_vertex(v_Opem))'"))
        .exits(2)
        .says("v_Open");
}

#[test]
fn weights_steer_the_weighted_walk() {
    let edges = [(0, 1, "e_In"), (1, 1, "e_Often / n = 1; weight=0.9"), (1, 1, "e_A"), (1, 1, "e_B")];
    let folder = drawn(&["Start", "v"], &edges);
    for (walk, share) in [("weighted_random", 850..950), ("random", 280..390)] {
        let result =
            folder.json(&format!("generate m.graphml --seed 1 --generator '{walk}(length(2000))'"), 0);
        let often = names(&result).iter().filter(|name| **name == "e_Often").count();
        assert!(share.contains(&often), "{walk}: {often}");
    }
}

#[test]
fn a_path_puts_off_the_steps_that_cannot_be_undone() {
    let edges = [
        (0, 1, "e_In / isOpen = true; n = 0;"),
        (1, 3, "e_Leave"),
        (1, 1, "e_Shut / isOpen = false;"),
        (1, 2, "e_Enter [isOpen]"),
        (2, 2, "e_Count / n++;"),
        (2, 1, "e_Back [n >= 40]"),
    ];
    let folder = drawn(&["Start", "v_A", "v_B", "v_End"], &edges);
    for generator in ["quick_random", "random"] {
        let result =
            folder.json(&format!("generate m.graphml --generator '{generator}(edge_coverage(100))'"), 0);
        assert!(result["coverage"]["covered"] == 6 && names(&result).last() == Some(&"v_End"), "{result}");
    }
}

#[test]
fn a_path_says_why_it_leaves_an_edge_out() {
    let edges = [
        (0, 1, "e_In / n = 0;"),
        (1, 1, "e_Count / n++;"),
        (1, 1, "e_Never [n > 3 && n < 2]"),
        (1, 2, "e_Left"),
        (1, 2, "e_Right"),
        (3, 1, "e_Orphan"),
    ];
    let folder = drawn(&["Start", "v_A", "v_End", "v_Far"], &edges);
    let result = folder.json("generate m.graphml --generator 'random(edge_coverage(100))'", 3);
    let missed = result["missed"].as_array().unwrap().iter();
    let missed: Vec<String> =
        missed.map(|each| format!("{} {}", each["name"], each["reason"]).replace('"', "")).collect();
    assert_eq!(missed, ["e_Never guarded", "e_Right other-path", "e_Orphan unconnected"]);
    folder
        .run("generate m.graphml --offline")
        .exits(3)
        .says("e_Never (m.graphml:8): the guards never allow it");
    assert_eq!(folder.json("check m.graphml", 0)["unreachable_transitions"][0]["line"], 8);
}

#[test]
fn a_solver_finds_a_far_edge_and_a_search_that_gives_up_proves_nothing() {
    let run = |step: &str, guard: &str, options: &str, status: i32| {
        let edges = [(0, 1, "e_In / a = 0; b = 0;"), (1, 1, step), (1, 1, guard)];
        drawn(&["Start", "v"], &edges)
            .json(&format!("generate m.graphml --offline --solver none {options}"), status)
    };
    assert_eq!(
        run("e_Step / a++; b = a;", "e_Far [b > 300]", "--max-states 50", 0)["coverage"]["covered"],
        3
    );
    let (step, guard) = ("e_Step / a++; b = b * b % 1009 + a;", "e_Never [b == -1]");
    assert_eq!(run(step, guard, "--max-states 50", 3)["missed"][0]["reason"], "unknown");
}

#[test]
fn json_may_have_comments_and_a_predefined_path() {
    let model = r#"/* é */ { "model": { // one model
        "generator": "predefined_path(predefined_path)", "predefinedPathEdgeIds": ["b", "a", "b"],
        "startElementId": 1, "vertices": [{ "id": 1, "name": "v//1" }], "edges": [
            { "id": "a", "name": "e_A", "sourceVertexId": 1, "targetVertexId": 1, "dependency": "90" },
            { "id": "b", "name": "e_B", "sourceVertexId": 1, "targetVertexId": 1 } ] } }"#;
    let folder = Folder::new().with("m.json", model);
    let path = folder.json("generate m.json --offline", 0);
    assert_eq!(names(&path), ["v//1", "e_B", "v//1", "e_A", "v//1", "e_B", "v//1"]);
    let path = folder.json("generate m.json --generator 'a_star(dependency_edge_coverage(80))'", 0);
    assert_eq!(names(&path), ["v//1", "e_A", "v//1"]);
}

#[test]
fn scripts_mean_what_they_do_in_javascript() {
    let cases = [
        ("var x = 2 + 3 * 4 - (1 - 2), y = 1; x -= y; --x", "13"),
        ("x = Math.floor(-7 / 2) * 100 + Math.trunc(-7 / 2) * 10 + -7 % 2", "-431"),
        (
            "x = 1; if (x) { let x = 5, u = {x: x}; { const x = 7; y = x } z = u.x + x } x += y * 10 + z * 100",
            "1071",
        ),
        ("x = 'a;]' + 1 + 2 + (1 + 2) + true", "a;]123true"),
        ("a = []; a.pop(); a.push(4); a.push(5); a.shift(); a[0]++; x = a[0] + a.length", "7"),
        ("n = 0; s = ''; if (n || s) x = 1; else if (!n) { x = 2 } else x = 3", "2"),
        ("u = {age: 3, tags: ['p']}; u.age *= 2; x = u.tags.includes('p') ? Math.max(u.age, 1, 5) : 0", "6"),
        ("weight = 3; then = weight /* BLOCKED */\nx = then === 3 // it's so", "true"),
    ];
    for (script, value) in cases {
        let folder = drawn(&["Start", "v"], &[(0, 1, &format!("e_Go / {script}"))]);
        let result = folder.json("generate m.graphml --verbose", 0);
        let data = result["path"][1]["data"].as_array().unwrap();
        assert!(data.contains(&json!({ "x": value })), "{script}: {data:?}");
    }
}

#[test]
fn what_cannot_be_read_is_refused_at_its_place() {
    let long = format!("e / x = {}1;", "1 + ".repeat(500));
    let cases = [
        ("e / while (true) {}", "`while` is beyond"),
        ("e [isReady()]", "calling `isReady`"),
        ("e / x = 1.5;", "the number 1.5"),
        ("e / x = 3 / 2;", "Math.floor"),
        ("e / x = Math.floor(3);", "leave it out"),
        ("e / x = 1; x = 'one';", "expected a number, found a string"),
        ("e [cuont > 0] / count = 0;", "did you mean `count`"),
        ("e / a = [1]; b = a;", "a second name for one array"),
        ("e [x = 1]", "write `==`"),
        ("e [x > 1", "never closed"),
        ("two words", "unexpected `words`"),
        ("e weight=0,5", "expected a number"),
        (&long, "nests deeper"),
    ];
    for (label, cause) in cases {
        drawn(&["Start", "v"], &[(0, 1, label)])
            .run("check m.graphml")
            .exits(2)
            .says(cause)
            .says("m.graphml:4:");
    }
    let edge =
        "{\"models\": [{\"vertices\": [{\"id\": \"n0\"}],\n\"edges\": [{\"targetVertexId\": \"n1\"}]}]}";
    for (text, cause) in
        [(edge, "m.json:2:"), ("{\"tests\": []}", "no \"models\""), ("{\n\"models\": [,", "m.json:2:")]
    {
        Folder::new().with("m.json", text).run("check m.json").exits(2).says(cause);
    }
}

#[test]
fn imported_files_meet_in_their_shared_states() {
    let first = graphml(&["Start", "v_Hall\nSHARED:HALL\nINIT: n = 1;"], &[(0, 1, "e_In [n == 1]")]);
    let edges = [(0, 1, "e_Up [n == 'own']"), (1, 0, ""), (1, 2, "e_Fall")];
    let second = graphml(&["SHARED:HALL INIT: n = 'own';", "v_Attic", "v_Hole BLOCKED"], &edges);
    let whole = "import \"a.graphml\"\nimport \"b.graphml\"\npurpose High { state S { v_Attic! -> accept } }";
    let folder = Folder::new().with("a.graphml", first).with("b.graphml", second).with("m.spar", whole);
    let path = folder.json("generate m.spar --offline", 0);
    assert_eq!(names(&path), ["e_In", "v_Hall", "", "e_Up", "v_Attic", "", ""]);
    folder.run("test m.spar --against m.spar --purpose High").exits(0);
    folder.run("test m.spar --against m.spar --steps 50").exits(0).says("3 of 3 transitions");
    folder.run("check b.graphml").exits(0).says("has no start element");
}

#[test]
fn a_shared_vertex_runs_its_actions_and_the_start_edge_comes_first() {
    let model = json!({ "models": [
        {
            "startElementId": "in",
            "vertices": [{ "id": "a", "name": "v.A", "sharedState": "S" }],
            "edges": [
                { "id": "loop", "name": "e_Loop", "sourceVertexId": "a", "targetVertexId": "a" },
                { "id": "in", "name": "log in", "sourceVertexId": "a", "targetVertexId": "a" },
            ],
        },
        {
            "actions": ["seen = false;"],
            "vertices": [{ "id": "b", "name": "v_B", "sharedState": "S", "actions": ["seen = true;"] }],
            "edges": [{ "id": "e", "name": "e_Seen", "guard": "seen", "sourceVertexId": "b", "targetVertexId": "b" }],
        },
    ]});
    let folder = Folder::new().with("m.json", model.to_string());
    let path = folder.json("generate m.json --offline", 0);
    assert_eq!(names(&path), ["log in", "v.A", "e_Loop", "v.A", "v_B", "e_Seen", "v_B"]);
    let system = "read -r edge; [ \"$edge\" = \"log in\" ] && echo v.A; cat";
    folder.run(&format!("test m.json --run '{system}' --generator 'random(length(2))'")).exits(0);
}

/// A model in JSON. An edge is `source name target`, with `-` for no source, and perhaps `guard / action` after it.
/// A vertex in capitals is shared.
fn model(name: &str, generator: &str, start: &str, edges: &[&str]) -> Value {
    let mut vertices = Vec::new();
    let edges = Vec::from_iter(edges.iter().map(|edge| {
        let words: Vec<&str> = edge.splitn(4, ' ').collect();
        let (guard, action) = words.get(3).and_then(|code| code.split_once('/')).unwrap_or_default();
        vertices.extend([words[0], words[2]].into_iter().filter(|id| *id != "-"));
        json!({
            "id": words[1], "name": words[1], "guard": guard, "actions": [action],
            "sourceVertexId": Some(words[0]).filter(|id| *id != "-"), "targetVertexId": words[2],
        })
    }));
    vertices.sort_unstable();
    vertices.dedup();
    let vertex = |id: &&str| json!({ "id": id, "name": id, "sharedState": Some(id).filter(|id| **id == id.to_uppercase()) });
    let vertices: Value = vertices.iter().map(vertex).collect();
    json!({ "name": name, "generator": generator, "startElementId": start, "vertices": vertices, "edges": edges })
}

fn saved(models: &[Value]) -> Folder {
    Folder::new().with("m.json", json!({ "models": models }).to_string())
}

#[track_caller]
fn walked(folder: &Folder, options: &str) -> String {
    names(&folder.json(&format!("generate m.json --offline {options}"), 0)).join(" ")
}

const PLAY: &str = "test m.json --against m.json --generator";
const COVER: &str = "random(edge_coverage(100))";
const RING: [&str; 3] = ["a ab b", "b bc c", "c ca a"];

#[test]
fn a_later_generator_or_part_looks_at_where_the_path_is() {
    let path = |generator| walked(&saved(&[model("M", generator, "a", &RING)]), "");
    assert_eq!(path("random(edge_coverage(100)) a_star(reached_vertex(a))"), "a ab b bc c ca a");
    assert_eq!(path("a_star(reached_vertex(b)) a_star(reached_vertex(a))"), "a ab b bc c ca a");
    assert_eq!(path("random(reached_vertex(b) and edge_coverage(100))"), "a ab b bc c ca a");
    assert_eq!(path("random(edge_coverage(100) and reached_vertex(b))"), "a ab b bc c ca a ab b");
    assert_eq!(path("a_star(length(6) && reached_vertex(b))"), "a ab b bc c ca a ab b");
}

#[test]
fn a_walk_takes_a_step_without_return_when_its_condition_allows() {
    let edges = ["a wait a", "a ab b", "b stay b", "b bc c"];
    let path = |generator| walked(&saved(&[model("M", generator, "a", &edges)]), "--seed 1");
    assert!(path("random(length(200))").ends_with("b stay b"));
    assert!(path("random(edge_coverage(100) or time_duration(5))").ends_with("b bc c"));
    let both = path("random(edge_coverage(100) and length(200))");
    assert!(both.ends_with("b bc c") && both.split(' ').count() >= 200, "{both}");
}

#[test]
fn each_model_has_its_own_stop_condition() {
    let first = |generator| model("First", generator, "HALL", &["HALL sign done", "done back HALL"]);
    let second =
        |generator| model("Second", generator, "", &["HALL add cart", "cart pay done", "done leave HALL"]);
    let reach = "a_star(reached_vertex(done))";
    assert_eq!(
        walked(&saved(&[first(reach), second(reach)]), ""),
        "HALL sign done back HALL HALL add cart pay done"
    );
    let both = saved(&[first(reach), second("a_star(reached_shared_state(HALL))")]);
    assert_eq!(walked(&both, ""), "HALL HALL HALL sign done");
    let astray = saved(&[first("random(reached_vertex(cart))"), second(reach)]);
    astray.run("generate m.json --offline").exits(2).says("it is in Second");

    let mut models =
        [first("random(requirement_coverage(100))"), second("random(requirement_coverage(100))")];
    models.iter_mut().for_each(|model| model["edges"][1]["requirements"] = json!(["r"]));
    let path = walked(&saved(&models), "");
    assert!(path.contains("back") && path.contains("pay"), "{path}");
}

#[test]
fn each_model_is_walked_by_its_own_generator() {
    let entry = model("Entry", COVER, "door", &["door enter HALL", "HALL look HALL"]);
    let edges = ["HALL step desk", "desk give desk", "desk take desk", "HALL stray HALL"];
    let mut counter = model("Counter", "predefined_path(predefined_path)", "", &edges);
    counter["predefinedPathEdgeIds"] = json!(["step", "give", "give", "take"]);
    let listed = saved(&[entry.clone(), counter.clone()]);
    let direct = saved(&[entry.clone(), model("Counter", "a_star(reached_edge(take))", "", &edges)]);
    for seed in 0..5 {
        let [listed, direct] = [&listed, &direct].map(|folder| walked(folder, &format!("--seed {seed}")));
        assert!(listed.ends_with("look HALL HALL step desk give desk give desk take desk"), "{listed}");
        assert!(direct.ends_with("look HALL HALL step desk take desk"), "{direct}");
        assert!(!listed.contains("stray") && !direct.contains("stray"));
    }
    assert_eq!(listed.json(PLAY, 0)["coverage"]["covered"], 5);
    counter["predefinedPathEdgeIds"] = json!(["step", "stray"]);
    saved(&[entry, counter]).run("generate m.json --offline").exits(2).says("edge 2 of the predefined path");
}

#[test]
fn a_predefined_path_follows_the_start_edge() {
    let mut only = model("M", "predefined_path(predefined_path)", "in", &["- in a", "a ab b", "b ba a"]);
    for ids in [json!(["ab", "ba"]), json!(["in", "ab", "ba"])] {
        only["predefinedPathEdgeIds"] = ids;
        assert_eq!(walked(&saved(&[only.clone()]), ""), "in a ab b ba a");
    }
}

#[test]
fn a_live_generator_keeps_time_and_falls_short_openly() {
    let ring = |generator| saved(&[model("M", generator, "a", &RING)]);
    ring("random(never)").run(PLAY).exits(2).says("without an end");
    assert_eq!(ring("random(never)").json(&format!("{PLAY} --steps 500"), 0)["ended"], "steps");
    assert!(ring("random(time_duration(1))").json(PLAY, 0)["inputs"].as_u64() > Some(3));
    let locked = saved(&[model("M", COVER, "a", &["a ab b", "b ba a", "b bc c 1 > 2 /"])]);
    locked.run(PLAY).exits(3).says("does not meet its stop condition");
}

#[test]
fn a_later_start_element_is_played_after_a_reset() {
    let folder = saved(&[model("M", COVER, "a", &RING), model("N", COVER, "x", &["x xy y", "y yx x"])]);
    let result = folder.json(PLAY, 0);
    assert_eq!((&result["coverage"]["covered"], &result["resets"]), (&json!(5), &json!(1)));
}

#[test]
fn the_seed_of_a_generator_holds_in_a_live_test() {
    let folder = saved(&[model("M", "random(7, length(9))", "a", &RING)]);
    assert_eq!(folder.json(PLAY, 0)["seed"], 7);
    assert_eq!(folder.json(&format!("{PLAY} --seed 8"), 0)["seed"], 8);
}

#[test]
fn settings_stand_for_the_data_of_test_code() {
    let edges = ["a in b isAdmin /", "a peek c page.isOpen() /", "a stay a"];
    let folder = saved(&[model("M", "a_star(reached_vertex(b))", "a", &edges)]);
    assert_eq!(walked(&folder, "--set isAdmin=true --set page.isOpen=false"), "a in b");
    folder.run("generate m.json --offline --set M.isAdmin=false --set page.isOpen=true").exits(3);
    folder
        .run("check m.json --set isAdmin=true --set page.isOpen=true --set isAdmn=true")
        .exits(2)
        .says("isAdmn");
}

#[test]
fn the_json_of_2015_is_read() {
    let text = r#"{ "type": "loadModel", "model": { "generator": "a_star(reached_vertex(v_Full))",
        "vertices": [{ "id": "b", "name": "v_Full" }, { "id": "a", "name": "v_Tap" MARK }], "edges": [
            { "id": "p", "name": "e_Pour", "srcVertexId": "a", "dstVertexId": "a", "actions": [{ "action": "n = 1;" }] },
            { "id": "s", "name": "e_Stop", "srcVertexId": "a", "dstVertexId": "b", "guard": "n == 1" } ] } }"#;
    let marked = |mark: &str| {
        Folder::new().with("m.json", text.replace("MARK", &format!(", \"startElement\": {mark}")))
    };
    for mark in ["true", "\"true\""] {
        assert_eq!(walked(&marked(mark), ""), "v_Tap e_Pour v_Tap e_Stop v_Full");
    }
    marked("\"yes\"").run("check m.json").exits(2).says("true or false");
}

#[test]
fn the_keywords_of_graphwalker_2_are_skipped_or_refused() {
    let edges = [(0, 1, "e_In / INDEX = 7;\nINDEX=3"), (1, 1, "e_On [INDEX == 7]\nBACKTRACK\nINDEX=4")];
    let folder = drawn(&["Start\nINDEX=1", "v_A\nNO_MERGE\nINDEX=2"], &edges);
    assert_eq!(names(&folder.json("generate m.graphml --offline", 0)), ["e_In", "v_A", "e_On", "v_A"]);
    folder.run("check m.graphml").exits(0).says("BACKTRACK is a keyword of GraphWalker 2, and is skipped");
    for label in ["v\nSWITCH_MODEL", "v\nMERGE\nINDEX=2", "v / n = 1;\nSUBGRAPH"] {
        drawn(&["Start", label], &[(0, 1, "e")])
            .run("check m.graphml")
            .exits(2)
            .says("keyword of GraphWalker 2");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_corpus_loads_and_is_covered() {
    let folder = Folder::new();
    for [path, vertices, edges, _] in sources(&["graphwalker"]) {
        let checked = folder.json(&format!("check '{path}'"), 0);
        let graph = &checked["graphwalker"];
        let counted =
            number(&graph["vertices"]) + number(&graph["edges"]) + strings(&graph["blocked"]).len() as u64;
        let starts = u64::from(path.ends_with(".graphml") && !path.ends_with("SharedB.graphml"));
        assert_eq!(
            counted + starts,
            vertices.parse::<u64>().unwrap() + edges.parse::<u64>().unwrap(),
            "{path}"
        );

        let tested = folder.json(&format!("test '{path}' --against '{path}' --coverage 100 --seed 1"), 0);
        assert_eq!(tested["coverage"]["covered"], graph["edges"], "{path}");

        // Its five parallel edges lead to a dead end, so no one path has them all.
        let needs_reset = path.ends_with("SharedA.graphml");
        let command = format!("generate '{path}' --generator 'quick_random(edge_coverage(100))'");
        let generated = folder.json(&command, if needs_reset { 3 } else { 0 });
        let missed = generated["missed"].as_array().unwrap();
        assert!(missed.iter().all(|each| each["reason"] == "other-path"), "{path}");
        assert_eq!(
            number(&generated["coverage"]["covered"]) + missed.len() as u64,
            number(&graph["edges"]),
            "{path}"
        );
    }
}
