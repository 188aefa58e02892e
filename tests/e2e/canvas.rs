//! The `canvas-designer`.

use crate::support::*;

const FLOW: &str = "flowchart TD\n  a([Start]) --> b{\"Is <it> ok?\"}\n  b -- yes --> c & d\n  b -.->|no| a\n  subgraph g [Back end]\n    c --- e[(Store)]\n    subgraph inner\n      f\n    end\n  end\n  d-->f; lone";

fn canvas(project: &Project, tool: &str, more: Value) -> String {
    project.tool(
        "canvas-designer",
        tool,
        with(call("", json!({"file_path": "a.canvas"})), more)["arguments"].take(),
    )
}

fn stored(project: &Project) -> Value {
    serde_json::from_str(&project.text("a.canvas")).unwrap()
}

/// Each pair of nodes that share any area, as `first/second`.
fn touching(canvas: &Value) -> Vec<String> {
    let nodes = canvas["nodes"].as_array().unwrap();
    let reaches = |a: &Value, b: &Value| {
        [("x", "width"), ("y", "height")]
            .iter()
            .all(|(at, size)| a[at].as_i64().unwrap() + a[size].as_i64().unwrap() > b[at].as_i64().unwrap())
    };
    let pairs = nodes
        .iter()
        .flat_map(|a| nodes.iter().map(move |b| (a, b)))
        .filter(|(a, b)| a["id"].as_str() < b["id"].as_str() && reaches(a, b) && reaches(b, a));
    let mut pairs: Vec<_> = pairs.map(|(a, b)| format!("{}/{}", a["id"], b["id"]).replace('"', "")).collect();
    pairs.sort();
    pairs
}

#[test]
fn every_layout_keeps_nodes_apart_and_in_their_groups() {
    let project = Project::new("");
    canvas(&project, "canvas_from_text", json!({"text": FLOW}));
    assert_eq!(stored(&project)["edges"].as_array().unwrap().len(), 6);
    for layout in ["layered", "tree", "grid"] {
        for direction in ["down", "right"] {
            canvas(&project, "canvas_layout", json!({"layout": layout, "direction": direction}));
            assert_eq!(
                touching(&stored(&project)),
                ["c/g", "e/g", "f/g", "f/inner", "g/inner"],
                "{layout} {direction}"
            );
        }
    }
    let outline: String =
        (0..60).map(|n| format!("{}- {}\n", "  ".repeat(n * 7 % 4), "word ".repeat(n % 13 + 1))).collect();
    canvas(&project, "canvas_from_text", json!({"text": format!("# Top\n{outline}")}));
    assert_eq!(
        (touching(&stored(&project)).len(), stored(&project)["edges"].as_array().unwrap().len()),
        (0, 60)
    );
}

#[test]
fn exports_keep_text_as_text_and_mermaid_comes_back_the_same() {
    let project = Project::new("");
    canvas(&project, "canvas_from_text", json!({"text": FLOW}));
    canvas(&project, "canvas_export", json!({"output": "a.svg"}));
    assert_has!(
        project.python("import xml.etree.ElementTree as X; print(*X.parse('a.svg').getroot().itertext())"),
        "Is <it> ok?",
        "Back end",
        "Store",
        "Start",
        "yes"
    );
    let mermaid = canvas(&project, "canvas_export", json!({"format": "mermaid"}));
    assert_has!(mermaid, "n1[\"Is #60;it#62; ok?\"]", "n1 -->|\"no\"| n0", "n2 --- n5");
    canvas(&project, "canvas_from_text", json!({"text": mermaid}));
    assert_has!(
        canvas(&project, "canvas_read", json!({})),
        "9 nodes and 6 edges",
        "Is <it> ok?",
        "in the group n4"
    );
}

#[test]
fn an_edit_is_all_or_nothing_and_unknown_fields_survive() {
    let project = Project::new("");
    let node = |id: &str, x: i32| json!({"id": id, "type": "text", "text": id, "x": x, "y": 0, "width": 200, "height": 60, "style": {"shape": "pill"}});
    let edge = json!({"id": "e", "fromNode": "a", "toNode": "b", "weight": 2});
    let original = json!({"nodes": [node("a", 0), node("b", 300)], "edges": [edge], "metadata": {"v": 1}});
    project.file("a.canvas", original.to_string());
    let bad = json!({"file_path": "a.canvas", "nodes": [{"text": "c"}], "edges": [{"fromNode": "a", "toNode": "z"}]});
    assert_has!(project.tool_error("canvas-designer", "canvas_edit", bad), "nothing has the id `z`");
    assert_eq!(stored(&project), original);

    canvas(
        &project,
        "canvas_edit",
        json!({"nodes": [{"id": "a", "color": "4"}, {"id": "c", "url": "https://example.com"}, {"id": "g", "label": "G", "members": ["a"]}]}),
    );
    assert_eq!(touching(&stored(&project)), ["a/g"]);
    canvas(&project, "canvas_layout", json!({}));
    let now = stored(&project);
    assert_eq!(
        [
            &now["metadata"]["v"],
            &now["nodes"][1]["style"]["shape"],
            &now["edges"][0]["weight"],
            &now["nodes"][3]["type"]
        ],
        [&json!(1), &json!("pill"), &json!(2), &json!("link")]
    );
    canvas(&project, "canvas_edit", json!({"delete": ["b"]}));
    assert_eq!(stored(&project)["edges"], json!([]));
}

#[test]
fn mermaid_may_have_front_matter_and_labels_without_spaces() {
    let project = Project::new("");
    let text = "---\ntitle: T\n---\nflowchart TD\nA--yes-->B\nA-.or not.->C\nB --x C --> A";
    canvas(&project, "canvas_from_text", json!({"text": text}));
    let drawn = stored(&project);
    let labels: Vec<_> =
        drawn["edges"].as_array().unwrap().iter().map(|edge| edge["label"].as_str()).collect();
    assert_eq!(labels, [Some("yes"), Some("or not"), None, None]);
    assert_eq!(drawn["nodes"].as_array().unwrap().len(), 3);
}

#[test]
fn a_group_takes_in_no_node_that_it_does_not_name() {
    let nodes = json!([{"id": "a", "text": "a"}, {"id": "b", "text": "b"}, {"id": "c", "text": "c"}, {"label": "G", "members": ["a", "c"]}]);
    let request = json!({"file_path": "a.canvas", "nodes": nodes});
    assert_has!(Project::new("").tool_error("canvas-designer", "canvas_edit", request), "would also hold b");
}
