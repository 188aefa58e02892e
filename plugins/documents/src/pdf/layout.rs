//! One page's ink as blocks.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::Rect;

use super::ink::{Glyph, Ink, levelling};
use super::words::{self, Word};
use super::{bidi, flow, lines, ruled};
use crate::Block;

/// The words that are written in one direction, turned to be level.
struct Layer {
    angle: u16,
    words: Vec<Word>,
    rules: Vec<Rect>,
}

/// `values` are those of a form's fields.
pub fn blocks(ink: Ink, values: Vec<Word>) -> Vec<Block> {
    let mut layers = layers(ink, values).into_iter();
    let Some(mut main) = layers.next() else { return Vec::new() };
    let mut others: Vec<_> = layers.collect();
    let watermarks = words::take_watermarks(&mut main.words);
    let is_right_to_left = bidi::is_mostly_right_to_left(main.words.iter().map(|word| word.text.as_str()));
    let mut tables = Vec::new();
    for grid in ruled::grids(&main.rules) {
        tables.extend(
            grid.take_table(
                &mut main.words,
                upright_text(&others, main.angle, grid.bounds()),
                is_right_to_left,
            )
            .inspect(|_| {
                for layer in others.iter_mut().filter(|layer| is_upright(layer, main.angle)) {
                    let to_main = levelling(main.angle) * levelling(layer.angle).inverse();
                    layer.words.retain(|word| !grid.bounds().contains(to_main * word.centre()));
                }
            }),
        );
    }
    let mut blocks = flow::blocks(main.words, tables, &main.rules, is_right_to_left);
    for mut layer in others {
        let grids = ruled::grids(&layer.rules);
        let tables = grids.iter().filter_map(|grid| grid.take_table(&mut layer.words, [], false)).collect();
        if layer.angle % 90 == 0 {
            blocks.extend(flow::blocks(layer.words, tables, &layer.rules, false));
        } else {
            blocks.push(Block::Text(lines::text(&lines::spans(layer.words))));
        }
    }
    if !watermarks.is_empty() {
        blocks.push(Block::Text(lines::text(&lines::spans(watermarks))));
    }
    blocks
}

/// The one with the most words is first.
fn layers(ink: Ink, values: Vec<Word>) -> Vec<Layer> {
    let mut by_angle = BTreeMap::<u16, Vec<Glyph>>::new();
    if ink.glyphs.iter().all(|glyph| glyph.angle == 0) {
        by_angle.insert(0, ink.glyphs);
    } else {
        by_angle.insert(0, Vec::new());
        ink.glyphs.into_iter().for_each(|glyph| by_angle.entry(glyph.angle).or_default().push(glyph));
    }
    let layer = |(angle, glyphs): (u16, _)| {
        let level = ink
            .rules
            .iter()
            .filter(|_| angle % 90 == 0)
            .map(|rule| levelling(angle).transform_rect_bbox(*rule));
        let rules: Vec<_> = level.collect();
        Layer { angle, words: words::words(glyphs, &rules), rules }
    };
    let mut layers: Vec<_> = by_angle.into_iter().map(layer).collect();
    layers[0].words.extend(values);
    layers.retain(|layer| !layer.words.is_empty());
    layers.sort_by_key(|layer| std::cmp::Reverse(layer.words.len()));
    layers
}

fn is_upright(layer: &Layer, main: u16) -> bool {
    layer.angle.abs_diff(main) % 180 == 90
}

/// A narrow column's heading may be written upwards. Each such phrase within `table` is given as a word at its middle.
fn upright_text(layers: &[Layer], main: u16, table: Rect) -> Vec<Word> {
    let mut found = Vec::new();
    for layer in layers.iter().filter(|layer| is_upright(layer, main)) {
        let to_main = levelling(main) * levelling(layer.angle).inverse();
        let inside = layer.words.iter().filter(|word| table.contains(to_main * word.centre()));
        for word in lines::phrases(inside.cloned().collect()) {
            let middle = to_main * word.centre();
            let half = word.size / 2.0;
            found.push(Word {
                left: middle.x - half,
                right: middle.x + half,
                baseline: middle.y + 0.3 * word.size,
                is_spaced: true,
                ..word
            });
        }
    }
    found
}
