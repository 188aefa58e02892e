//! A PDF's tables keep their cells, whatever is ruled and whatever lies on them.

use documents::Pages;

use super::{cells_at, markdown, pdf, read, tables, text_at};

const ROWS: [[&str; 3]; 5] = [
    ["Country", "Home", "Abroad"],
    ["Austria", "86.2", "13.8"],
    ["Belgium", "", "100.0"],
    ["Spain", "45.5", "54.5"],
    ["Wales", "7", "93"],
];
const XS: [u32; 4] = [97, 217, 337, 457];
const YS: [u32; 6] = [711, 696, 681, 666, 651, 636];

fn levels(ys: &[u32]) -> String {
    ys.iter().map(|y| format!("97 {y} m 457 {y} l S ")).collect()
}

fn uprights(xs: &[u32], bottom: u32) -> String {
    xs.iter().map(|x| format!("{x} 711 m {x} {bottom} l S ")).collect()
}

fn found(content: &str) -> Vec<Vec<Vec<String>>> {
    tables(read("a.pdf", pdf(&[content]), Pages::default()).unwrap())
}

#[test]
fn any_share_of_the_rules_gives_the_same_table() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let ys = [&YS[..], &[711, 696, 636], &[696], &[]][random.usize(..4)];
        let xs: Vec<_> = XS.into_iter().filter(|_| random.bool()).collect();
        let bottom = if ys.contains(&636) && xs.contains(&97) && random.bool() { 696 } else { 636 };
        assert_eq!(
            found(&(cells_at(&ROWS) + &levels(ys) + &uprights(&xs, bottom))),
            [ROWS],
            "{xs:?} down to {bottom}, {ys:?}"
        );
    }
}

#[test]
fn a_watermark_stays_out_of_the_cells() {
    for mark in ["50 Tf 0.82 0.57 -0.57 0.82 170 600 Tm", "50 Tf 1 0 0 1 180 655 Tm"] {
        for rules in [String::new(), levels(&YS) + &uprights(&XS, 636)] {
            assert_eq!(
                found(&format!("{}{rules} 0.8 g BT /F {mark} (DRAFT) Tj ET", cells_at(&ROWS))),
                [ROWS],
                "{mark}"
            );
        }
    }
}

#[test]
fn upright_words_that_cross_a_tables_edge_are_each_read_once() {
    for start in (540..680).step_by(10) {
        let upright = format!("BT /F 10 Tf 0 1 -1 0 450 {start} Tm (Quux runs upward beyond Zed) Tj ET");
        let text =
            markdown("a.pdf", pdf(&[&(cells_at(&ROWS) + &levels(&YS) + &uprights(&XS, 636) + &upright)]));
        assert_eq!(["Quux", "Zed"].map(|word| text.matches(word).count()), [1, 1], "{start}: {text}");
    }
}

#[test]
fn clipped_text_stays_in_its_cell() {
    let long = "International Business Machines 360 Ltd";
    let mut rows = ROWS;
    rows[3][0] = "";
    for rules in [String::new(), levels(&YS) + &uprights(&XS, 636)] {
        let table = found(&format!(
            "{}{rules} q 97 651 120 15 re W n {} Q",
            cells_at(&rows),
            text_at(100, 655, long)
        ));
        assert_eq!(table[0][3], [long, "45.5", "54.5"]);
    }
}

#[test]
fn an_account_keeps_wrapped_labels_and_currency_signs_with_their_figures() {
    let rows = [
        ["", "2024", "2023"],
        ["Sales ................", "", ""],
        ["Cost of goods that", "", ""],
        ["were sold", "(410)", "(395)"],
        ["Net", "790", "605"],
    ];
    let amounts = [(190, "$"), (220, "1,200"), (310, "$"), (340, "1,000")]
        .map(|(x, text)| text_at(x, 685, text))
        .concat();
    let expected = [
        ["", "2024", "2023"],
        ["Sales", "$ 1,200", "$ 1,000"],
        ["Cost of goods that were sold", "(410)", "(395)"],
        ["Net", "790", "605"],
    ];
    assert_eq!(found(&(cells_at(&rows) + &amounts)), [expected]);
}
