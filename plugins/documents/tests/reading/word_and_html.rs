//! What a reader sees apart stays apart, and what is left out is noted.

use documents::Pages;
use office::Package;

use super::{docx, markdown, read, tables};

fn run(text: &str, properties: &str) -> String {
    format!("<w:r><w:rPr>{properties}</w:rPr><w:t xml:space='preserve'>{text}</w:t></w:r>")
}

#[test]
fn word_and_html_keep_the_same_things_apart_in_a_paragraph_and_in_a_cell() {
    let third = "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>3</m:t></m:r></m:den></m:f></m:oMath>";
    let cases = [
        ("10⁶", run("10", "") + &run("6", "<w:vertAlign w:val='superscript'/>"), "10<sup>6</sup>"),
        (
            "~~30~~60",
            run("3", "<w:strike/>") + &run("0", "<w:strike/>") + &run("60", ""),
            "<span style='text-decoration: line-through'>30</span>60",
        ),
        ("2(1/3)", run("2", "") + third, "<math><mn>2</mn><mfrac><mn>1</mn><mn>3</mn></mfrac></math>"),
        (
            "50 μg ≥",
            run("50 ", "")
                + "<w:r><w:sym w:font='Symbol' w:char='F06D'/></w:r>"
                + &run("g ", "")
                + &run("³", "<w:rFonts w:ascii='Symbol'/>"),
            "50 &mu;g &ge;",
        ),
        ("7", run("000", "<w:vanish/>") + &run("7", ""), "<span style='display: none'>000</span>7"),
    ];
    for (expected, runs, html) in cases {
        let word = format!("<w:p>{runs}</w:p><w:tbl><w:tr><w:tc><w:p>{runs}</w:p></w:tc></w:tr></w:tbl>");
        let html = format!("<p>{html}</p><table><tr><td>{html}<td>x</table>");
        for (name, bytes) in [("a.docx", docx(&word)), ("a.html", html.into())] {
            let document = read(name, bytes, Pages::default()).unwrap();
            assert_eq!(document.markdown().lines().next(), Some(expected), "{name}");
            assert_eq!(
                document.notes().iter().any(|note| note.contains("hidden")),
                expected == "7",
                "{name}"
            );
            assert_eq!(tables(document)[0][0][0], expected, "{name}");
        }
    }
}

#[test]
fn a_page_is_read_in_its_own_encoding_with_its_forms_values_and_its_cells_lines() {
    assert_eq!(markdown("a.html", *b"<meta charset=windows-1252><p>Caf\xe9 5 \x80"), "Café 5 €\n");
    let form = markdown(
        "a.html",
        "<p>Pay<input value=12><select><option>1<option selected>2</select><iframe></iframe>",
    );
    assert_eq!(
        form.split_whitespace().collect::<Vec<_>>().join(" "),
        "Pay 12 2 <!-- left out: embedded pages or media -->"
    );
    let cell = read("a.html", "<table><tr><td>1<br>200<td>x</table>".into(), Pages::default()).unwrap();
    assert_eq!(tables(cell)[0][0][0], "1\n200");
}

#[test]
fn bars_over_bars_are_one() {
    let (open, close) = ("<m:bar><m:e>".repeat(40), "</m:e></m:bar>".repeat(40));
    let body = format!("<w:p><m:oMath>{open}<m:t>x</m:t>{close}</m:oMath></w:p>");
    assert_eq!(markdown("a.docx", docx(&body)), "x\u{305}\n");
}

#[test]
fn a_cell_outside_a_table_is_only_its_text() {
    assert_eq!(markdown("a.html", "<math><tr><td>7</td></tr></math>"), "7\n");
}

fn with_part(body: &str, kind: &str, content: &str, links: &[&str]) -> Vec<u8> {
    let bytes = docx(body);
    let mut package = Package::open("a.docx", &bytes).unwrap();
    let part = format!("word/{kind}.xml");
    let xml = format!("<w:{kind} xmlns:w='w' xmlns:r='{}'>{content}</w:{kind}>", Package::RELATIONSHIPS);
    package.add("word/document.xml", kind, &part, "", xml).unwrap();
    package.link(&part, &links.iter().map(|&link| link.into()).collect()).unwrap();
    package.finish().unwrap()
}

#[test]
fn clauses_have_the_numbers_that_word_shows() {
    let level = |depth: u8, format: &str, text: &str, more: &str| {
        format!(
            "<w:lvl w:ilvl='{depth}'><w:numFmt w:val='{format}'/><w:lvlText w:val='{text}'/>{more}</w:lvl>"
        )
    };
    let numbering = format!(
        "<w:abstractNum w:abstractNumId='0'><w:styleLink w:val='L'/>{}{}</w:abstractNum>\
         <w:abstractNum w:abstractNumId='1'><w:numStyleLink w:val='L'/></w:abstractNum>\
         <w:num w:numId='1'><w:abstractNumId w:val='1'/></w:num>\
         <w:num w:numId='2'><w:abstractNumId w:val='0'/><w:lvlOverride w:ilvl='1'>{}</w:lvlOverride></w:num>",
        level(0, "upperRoman", "%1.", ""),
        level(1, "decimalZero", "%1.%2", "<w:isLgl/>"),
        level(1, "lowerLetter", "(%2)", ""),
    );
    let item = |(list, depth, text): (u8, u8, &str)| {
        let mark = if text.is_empty() { "<w:rPr><w:del/></w:rPr>" } else { "" };
        let place = format!("<w:numPr><w:ilvl w:val='{depth}'/><w:numId w:val='{list}'/></w:numPr>");
        format!("<w:p><w:pPr>{place}{mark}</w:pPr>{}</w:p>", run(text, ""))
    };
    let body = [(1, 0, ""), (1, 0, "One"), (1, 1, "Two"), (2, 1, "Three")].map(item).concat();
    let read = markdown("a.docx", with_part(&body, "numbering", &numbering, &[]));
    assert_eq!(read, "I. One  \n    1.01 Two  \n    (b) Three\n");
}

#[test]
fn a_footnotes_link_has_its_own_address() {
    let note = format!(
        "<w:footnote w:id='1'><w:p><w:hyperlink r:id='rId1'>{}</w:hyperlink></w:p></w:footnote>",
        run("law", "")
    );
    let read = markdown("a.docx", with_part("", "footnotes", &note, &["https://law.test/"]));
    assert_eq!(read, "[^1]: [law](https://law.test/)\n");
}

#[test]
fn blocks_and_cells_can_be_hidden_or_struck_too() {
    let (hidden, struck) = ("style='display: none'", "style='text-decoration: line-through'");
    let table = format!(
        "<table><tr><td>Order<br>#1<td {hidden}>k<td><div {hidden}>0012</div>12<tr hidden><td>x<td>y<tr {struck}><td>a<td>30</table>"
    );
    let document = read("a.html", table.into(), Pages::default()).unwrap();
    assert_eq!(document.notes(), ["left out: hidden words"]);
    assert_eq!(tables(document), [[["Order\n#1", "12"], ["~~a~~", "~~30~~"]]]);
    assert_eq!(
        markdown("a.html", format!("<p {struck}>99</p><div hidden>A tab</div>")),
        "~~99~~\n\n<!-- hidden -->\n\nA tab\n\n<!-- end of hidden -->\n"
    );
}

#[test]
fn marks_nest_and_none_breaks_another() {
    let note = "<w:r><w:rPr><w:i/></w:rPr><w:footnoteReference w:id='1'/></w:r>";
    let body = format!("<w:p>{}{}{note}</w:p>", run("30", "<w:b/><w:strike/>"), run("60", ""));
    assert_eq!(markdown("a.docx", docx(&body)), "~~**30**~~60[^1]\n");
    let html = "<div style='text-decoration: line-through'><h2>Old</h2><p><s>30</s></p><ul><li>one</ul><table><tr><td>a<td>b</table></div>";
    assert_eq!(
        markdown("a.html", html),
        "## ~~Old~~\n\n~~30~~\n\n- ~~one~~\n\n| ~~a~~ | ~~b~~ |\n|---|---|\n"
    );
}
