//! `canvas_edit`.

use host_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::canvas::{Canvas, Item, Rect};
use crate::layout::{GAP, GROUP_MARGIN};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    file_path: String,
    /// Nodes to add or, where the `id` exists, the fields to change; null removes one. A node has `text`, `file` or `url`, and may
    /// have `x`, `y`, `width`, `height` and `color` ("1" to "6", or "#rrggbb"). A group has `label`, and `members`: ids to enclose.
    nodes: Option<Vec<Map<String, Value>>>,
    /// The same for edges, which have `fromNode` and `toNode`, and may have `label`, `color`, `fromSide`, `toSide`, `fromEnd` and `toEnd`.
    edges: Option<Vec<Map<String, Value>>>,
    /// The ids of nodes and edges to delete. A node's edges go with it, and a group's nodes stay.
    delete: Option<Vec<String>>,
}

pub fn edit(request: Edit) -> Result<String> {
    let mut canvas = Canvas::read(&request.file_path)
        .or_else(|error| if error.is_not_found() { Ok(Canvas::default()) } else { Err(error) })?;
    let nodes = request.nodes.unwrap_or_default();
    let edges = request.edges.unwrap_or_default();
    if nodes.len().max(edges.len() / 4) > crate::canvas::MAX_NODES {
        return Err(Error::too_large("that is more than a canvas may hold; split it"));
    }
    for id in request.delete.iter().flatten() {
        if !canvas.nodes.iter().chain(&canvas.edges).any(|item| item.id() == id) {
            return Err(unknown(&canvas, id));
        }
        canvas.nodes.retain(|node| node.id() != id);
        canvas.edges.retain(|edge| ["id", "fromNode", "toNode"].iter().all(|key| edge.get(key) != id));
    }
    let mut ids =
        nodes.into_iter().map(|fields| put_node(&mut canvas, fields)).collect::<Result<Vec<_>>>()?;
    ids.extend(edges.into_iter().map(|fields| put_edge(&mut canvas, fields)).collect::<Result<Vec<_>>>()?);
    canvas.require_size()?;
    let changed =
        if ids.is_empty() { String::new() } else { format!("Added or changed: {}. ", ids.join(", ")) };
    Ok(changed + &canvas.write(&request.file_path)?)
}

fn unknown(canvas: &Canvas, id: &str) -> Error {
    let known: Vec<_> = canvas.nodes.iter().take(50).map(Item::id).collect();
    Error::not_found(format!(
        "nothing has the id `{id}`, so nothing was changed; the nodes are: {}",
        known.join(", ")
    ))
}

/// The item that `fields` make, and its place if it is there already.
fn merged(items: &[Item], prefix: &str, fields: Map<String, Value>) -> Result<(Item, Option<usize>)> {
    let id = match fields.get("id") {
        Some(Value::String(id)) if !id.is_empty() => id.clone(),
        Some(_) => return Err(Error::invalid_arguments("an `id` must be text")),
        None => (items.len() + 1..)
            .map(|number| format!("{prefix}{number}"))
            .find(|id| items.iter().all(|item| item.id() != id))
            .unwrap_or_default(),
    };
    let place = items.iter().position(|item| item.id() == id);
    let mut item = place.map_or_else(|| Item::of(&[("id", &id)]), |place| items[place].clone());
    for (key, value) in fields {
        let is_valid = match (&*key, value.as_str()) {
            _ if value.is_null() => true,
            ("x" | "y" | "width" | "height", _) => value.is_i64(),
            ("type", text) => matches!(text, Some("text" | "file" | "link" | "group")),
            ("fromSide" | "toSide", text) => matches!(text, Some("top" | "right" | "bottom" | "left")),
            ("fromEnd" | "toEnd", text) => matches!(text, Some("none" | "arrow")),
            ("color", text) => text.and_then(crate::export::colour).is_some(),
            ("text" | "label" | "file" | "url", text) => text.is_some(),
            _ => true,
        };
        if !is_valid {
            return Err(Error::invalid_arguments(format!(
                "{value} is not a valid `{key}` in JSON Canvas; see this tool's description"
            )));
        }
        if value.is_null() { drop(item.0.shift_remove(&key)) } else { item.set(&key, value) }
    }
    Ok((item, place))
}

fn put_node(canvas: &mut Canvas, mut fields: Map<String, Value>) -> Result<String> {
    let members = fields.shift_remove("members").map(serde_json::from_value::<Vec<String>>).transpose();
    let members =
        members.map_err(|_| Error::invalid_arguments("`members` is a list of ids"))?.unwrap_or_default();
    let (mut node, place) = merged(&canvas.nodes, "n", fields)?;
    let kinds = [("text", "text"), ("file", "file"), ("link", "url"), ("group", "label")];
    let fits =
        |(kind, key): &(&str, &str)| node.0.contains_key(*key) && ["", kind].contains(&node.get("type"));
    match kinds.into_iter().find(fits) {
        Some((kind, _)) => node.set("type", kind),
        None if node.is_group() || !members.is_empty() => node.set("type", "group"),
        None if place.is_some() && kinds.iter().all(|(kind, _)| *kind != node.get("type")) => {}
        None => {
            return Err(Error::invalid_arguments(format!(
                "the node {} needs the `text`, `file` or `url` that its type calls for",
                node.id()
            )));
        }
    }
    let member = |id: &String| {
        canvas.nodes.iter().find(|node| node.id() == id).map(Item::rect).ok_or_else(|| unknown(canvas, id))
    };
    let members = members.iter().map(member).collect::<Result<Vec<_>>>()?;
    let around = Rect::around(members.iter().copied());
    let mut rect = around.map_or(node.sized(), |around| around.grown(GROUP_MARGIN));
    let is_caught = |other: &&Item| {
        other.id() != node.id()
            && rect.contains(other.rect())
            && !members.iter().any(|member| member.contains(other.rect()))
    };
    if let Some(caught) = around.and_then(|_| canvas.nodes.iter().find(is_caught)) {
        return Err(Error::invalid_arguments(format!(
            "the group {} would also hold {}, which lies among its members; first move that away, by its `x` and `y`",
            node.id(),
            caught.id()
        )));
    }
    if around.is_none() && !node.0.contains_key("x") {
        let all = Rect::around(canvas.nodes.iter().map(Item::rect));
        (rect.x, rect.y) = all.map_or((0, 0), |all| {
            (
                all.right() + GAP,
                if node.0.contains_key("y") {
                    rect.y
                } else {
                    canvas.nodes.last().map_or(0, |last| last.rect().y)
                },
            )
        });
    }
    node.place(rect);
    let id = node.id().into();
    match place {
        Some(place) => canvas.nodes[place] = node,
        // Nodes are drawn in order, so a group goes beneath the rest.
        None if node.is_group() => canvas.nodes.insert(0, node),
        None => canvas.nodes.push(node),
    }
    Ok(id)
}

fn put_edge(canvas: &mut Canvas, fields: Map<String, Value>) -> Result<String> {
    let (mut edge, place) = merged(&canvas.edges, "e", fields)?;
    let end = |key| {
        canvas
            .nodes
            .iter()
            .find(|node| node.id() == edge.get(key))
            .map(Item::rect)
            .ok_or_else(|| unknown(canvas, edge.get(key)))
    };
    let sides = end("fromNode")?.sides_towards(end("toNode")?);
    for (key, side) in ["fromSide", "toSide"].into_iter().zip(sides).filter(|_| place.is_none()) {
        edge.0.entry(key).or_insert(side.into());
    }
    let id = edge.id().into();
    match place {
        Some(place) => canvas.edges[place] = edge,
        None => canvas.edges.push(edge),
    }
    Ok(id)
}
