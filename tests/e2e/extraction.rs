//! The `extractor`, on documents that other programs make.

use crate::support::*;

const PDF: &str = "
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import *
style = getSampleStyleSheet()['Normal']
rows = [['Item', 'Count', 'Price'], ['Oak plank', '', '12.50'], ['Brass hinge', '40', '1,200.00'], ['Glue', '2', '7.25']]
def text(c, words): c.drawString(72, 700, words); c.showPage()
";
const TABLE: &str = "Item,Count,Price\nOak plank,,12.50\nBrass hinge,40,\"1,200.00\"\nGlue,2,7.25\n";

fn extract(project: &Project, arguments: Value) -> String {
    project.tool("extractor", "extract", arguments)
}

fn refusal(project: &Project, path: &str) -> String {
    project.tool_error("extractor", "extract", json!({"file_path": path}))
}

#[test]
fn a_pdf_table_keeps_its_empty_cell_ruled_or_not_and_on_a_turned_page() {
    let project = Project::new("");
    project.python(&format!(
        "{PDF}
for name, lines in [('ruled', [('GRID', (0, 0), (-1, -1), 0.5, 'black')]), ('bare', [('ALIGN', (1, 0), (-1, -1), 'RIGHT')])]:
    SimpleDocTemplate(name + '.pdf').build([Paragraph('The order of last week follows below, with all prices.', style), Table(rows, 90, style=lines)])
c = Canvas('turned.pdf'); c.rotate(90); t = Table(rows, 90); t.wrap(0, 0); t.drawOn(c, 100, -300); c.save()"
    ));
    for name in ["ruled.pdf", "bare.pdf", "turned.pdf"] {
        assert_eq!(extract(&project, json!({"file_path": name, "format": "csv"})), TABLE, "{name}");
    }
    assert_has!(
        extract(&project, json!({"file_path": "ruled.pdf"})),
        "<!-- page 1 -->\n\nThe order",
        "| Oak plank |  | 12.50 |"
    );
}

#[test]
fn columns_are_read_one_after_the_other_and_cjk_is_read() {
    let project = Project::new("");
    project.python(&format!(
        "{PDF}
from reportlab.pdfbase import cidfonts, pdfmetrics
pdfmetrics.registerFont(cidfonts.UnicodeCIDFont('HeiseiMin-W3'))
c = Canvas('a.pdf')
for left, first in [(310, 100), (60, 0)]:
    Frame(left, 400, 230, 350).addFromList([Paragraph(' '.join(f'word{{n}} and so on' for n in range(first, first + 50)), style)], c)
c.showPage(); c.setFont('HeiseiMin-W3', 12); text(c, '請求書の合計'); c.save()"
    ));
    let text = extract(&project, json!({"file_path": "a.pdf"}));
    let numbers: Vec<u32> =
        text.split_whitespace().filter_map(|word| word.strip_prefix("word")?.parse().ok()).collect();
    assert_eq!(numbers, (0..50).chain(100..150).collect::<Vec<_>>());
    assert_has!(text, "<!-- page 2 -->\n\n請求書の合計");
}

#[test]
fn pages_and_passwords_choose_and_unlock() {
    let project = Project::new("");
    project.python(&format!(
        "{PDF}\nc = Canvas('a.pdf', encrypt='sesame')\nfor n in 'ABC': text(c, n * 3)\nc.save()"
    ));
    assert_has!(refusal(&project, "a.pdf"), "a.pdf is locked with a password; give its `password`");
    let pages = |pages: &str| {
        project.try_tool(
            "extractor",
            "extract",
            json!({"file_path": "a.pdf", "password": "sesame", "pages": pages}),
        )
    };
    assert_eq!(pages("2-").stdout, "<!-- page 2 -->\n\nBBB\n\n<!-- page 3 -->\n\nCCC\n");
    assert_has!(pages("4").exits(1).stderr, "only 3 pages");
}

#[test]
fn a_scan_is_read_by_ocr_with_no_right_to_execute_and_is_never_called_empty() {
    let project = Project::new(
        "permissions: {writes: deny, execute: deny, hide: [secret.png]}\ncommand: {mode: native}\nsubagents: {}",
    );
    project.python(&format!(
        "{PDF}\nc = Canvas('a.pdf'); c.setFontSize(20); text(c, 'Invoice 4711 is overdue'); c.save()"
    ));
    project.program("pdftoppm", &["-png", "-singlefile", "a.pdf", "scan"]);
    project
        .python(&format!("{PDF}\nc = Canvas('scan.pdf'); c.drawImage('scan.png', 0, 0, 595, 842); c.save()"));
    project
        .file("secret.png", std::fs::read(project.path("scan.png")).unwrap())
        .file("list.png", "/etc/passwd\n");
    extract(&project, json!({"file_path": "a.pdf"}));
    let calls = ["scan.png", "scan.pdf"].map(|path| call("extract", json!({"file_path": path})));
    let direct = ["secret.png", "list.png"].map(|path| call("ocr", json!({"file_path": path})));
    let results = child_results(&project.results(&[delegate("extractor", &[&calls, &direct])])[0]);
    for text in &results[..2] {
        assert_has!(text, "read by OCR", "Invoice 4711 is overdue");
    }
    assert_has!(results[2], "Error[DENIED]");
    assert_has!(results[3], "is not an image or a PDF");

    project.configure("subagents: {tools: {deny: [ocr]}}");
    let results = child_results(&project.results(&[delegate("extractor", &[&calls])])[0]);
    for text in results.iter() {
        assert_has!(text, "Error[DENIED]", "is a scan or a picture");
    }
}

#[test]
fn ocr_turns_a_short_scan_over_and_says_when_its_script_is_another() {
    let project = Project::new("");
    project.python(
        "from PIL import Image, ImageDraw, ImageFont
for name, text, turn in [('turned', 'Invoice 4711 is overdue\\nTotal 1,980.60', 180), ('other', 'Счёт на оплату товаров и услуг за январь\\nИтого к оплате без налога', 0)]:
    picture = Image.new('L', (1100, 300), 255)
    ImageDraw.Draw(picture).text((40, 60), text, font=ImageFont.truetype('DejaVuSans.ttf', 36))
    picture.rotate(turn).save(name + '.png')",
    );
    let turned = extract(&project, json!({"file_path": "turned.png"}));
    assert_has!(turned, "Invoice 4711 is overdue", "1,980.60");
    assert_lacks!(turned, "`language`");
    assert_has!(
        extract(&project, json!({"file_path": "other.png"})),
        "<!-- the script looks Cyrillic, which `eng`"
    );
}

#[test]
fn each_kind_of_workbook_shows_its_formats_and_notes_what_it_hides() {
    let project = Project::new("");
    project.python(
        "b = openpyxl.Workbook(); s = b.active; s.append(['rate', 'paid', 'zip', 'loss'])
for row, paid in [(2, '\"$\"#,##0.00'), (3, '0.00 [$€-407]')]:
    for column, (value, code) in enumerate([(0.0754, '0.0%'), (1234.5, paid), (2134, '00000'), (-5, '0.0;[Red]0.0')], 1): s.cell(row, column, value).number_format = code
s.row_dimensions[3].hidden = s.column_dimensions['D'].hidden = True; s['B2'].comment = openpyxl.comments.Comment('Estimate', 'Finance'); b.save('a.xlsx')",
    );
    for format in ["xlsx", "xls", "ods"] {
        let path = format!("converted/a.{format}");
        let text =
            extract(project.libreoffice("a.xlsx", format), json!({"file_path": path, "format": "csv"}));
        assert_has!(
            text,
            "7.5%,\"$1,234.50\",02134,-5.0",
            "are included: 3.",
            "are included: D.",
            "B2 has a comment",
            "holds 0.0754"
        );
        let text =
            project.tool("data-analyst", "sql", json!({"query": "SELECT * FROM t", "tables": {"t": path}}));
        assert_has!(
            text,
            "| 0.0754 | 1234.5 | 02134 | -5 |",
            "`paid` mixes units in its cells' formats ($, €)",
            "hidden"
        );
    }
}

#[test]
fn word_and_powerpoint_keep_their_structure() {
    let project = Project::new("");
    project.python(
        "import pptx
d = docx.Document(); d.add_heading('Terms', 1); p = d.add_paragraph('Pay '); p.add_run('in ').bold = True; p.add_run('full').bold = True
d.add_comment(p.runs, 'Too strict?', author='Legal')
for item in 'ab': d.add_paragraph(item, 'List Number')
t = d.add_table(2, 2); t.cell(0, 0).merge(t.cell(0, 1)).text = 'x|y'; t.cell(1, 1).text = '2'; d.save('a.docx')
s = pptx.Presentation(); slide = s.slides.add_slide(s.slide_layouts[1]); slide.shapes.title.text = 'Plan'
slide.placeholders[1].text = 'Ship it'; slide.notes_slide.notes_text_frame.text = 'Smile'; s.save('a.pptx')",
    );
    assert_eq!(
        extract(&project, json!({"file_path": "a.docx"})),
        "# Terms\n\nPay **in full**[^comment0]\n\n1. a\n2. b\n\n| x\\|y |  |\n|---|---|\n|  | 2 |\n\n[^comment0]: Legal: Too strict?\n"
    );
    assert_eq!(
        extract(&project, json!({"file_path": "a.pptx"})),
        "<!-- page 1 -->\n\n# Plan\n\n- Ship it\n\n> Notes: Smile\n"
    );
}

#[test]
fn each_kind_of_workbook_gives_dates_results_and_hidden_sheets() {
    let project = Project::new("");
    project.python(
        "b = openpyxl.Workbook(); b.active.append([datetime.date(2024, 2, 29), 2, '=B1*3', '007']); b.active.merge_cells('A2:B2')
h = b.create_sheet('Old'); h.append(['x']); h.sheet_state = 'hidden'; b.save('a.xlsx')",
    );
    assert_has!(extract(&project, json!({"file_path": "a.xlsx"})), "no saved result, such as C1", "A2:B2");
    for format in ["xlsx", "xls", "ods"] {
        let text = extract(
            project.libreoffice("a.xlsx", format),
            json!({"file_path": format!("converted/a.{format}"), "format": "json"}),
        );
        let tables = &serde_json::from_str::<Value>(&text).unwrap()["tables"];
        assert_eq!(
            (&tables[0]["rows"], &tables[1]["hidden"]),
            (&json!([["2024-02-29", 2, 6, "007"]]), &json!(true)),
            "{format}"
        );
    }
}

#[test]
fn a_damaged_misnamed_or_swollen_file_is_refused_with_its_cause() {
    let project = Project::new("");
    project.python(
        "docx.Document().save('a.docx'); whole = open('a.docx', 'rb').read(); open('cut.docx', 'wb').write(whole[:2000]); open('word.pdf', 'wb').write(whole)
with zipfile.ZipFile('a.docx') as old, zipfile.ZipFile('big.docx', 'w', 8) as new:
    for name in old.namelist(): new.writestr(name, b' ' * (65 << 20) if name == 'word/document.xml' else old.read(name))",
    );
    let locked: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.file("locked.xlsx", [&b"\xd0\xcf\x11\xe0"[..], &[0; 508], &locked].concat());
    project
        .file("login.pdf", "<html>Sign in</html>")
        .file("empty.xlsx", "")
        .file("cut.pdf", "%PDF-1.7\n1 0 obj");
    let causes = [
        ("cut.docx", "damaged or cut off"),
        ("cut.pdf", "damaged or cut off"),
        ("big.docx", "limit of 64 MiB"),
        ("locked.xlsx", "locked with a password"),
        ("login.pdf", "is named as a PDF, and holds HTML"),
        ("empty.xlsx", "is empty"),
    ];
    for (path, cause) in causes {
        assert_has!(refusal(&project, path), path, cause);
    }
    assert_has!(extract(&project, json!({"file_path": "word.pdf"})), "wrongly named: it is a Word document");
}

#[test]
fn a_model_gets_a_long_document_in_pages_and_plugin_call_gets_it_whole() {
    let project = Project::new("subagents: {}");
    let paragraphs: String = (0..5000).map(|n| format!("<p>Line {n} of it.</p>")).collect();
    project.file(
        "a.html",
        format!("<script>evil()</script>{paragraphs}<table><tr><td>a<td>1<tr><td>b<td>2</table>"),
    );
    let whole = extract(&project, json!({"file_path": "a.html"}));
    assert!(
        whole.starts_with("Line 0 of it.") && whole.ends_with("| a | 1 |\n|---|---|\n| b | 2 |\n"),
        "{}",
        &whole[whole.len() - 99..]
    );
    let page = |offset: usize| {
        let turn = [call("extract", json!({"file_path": "a.html", "offset": offset}))];
        child_results(&project.results(&[delegate("extractor", &[&turn, &[say("[]")]])])[0]);
        project.mock.requests().iter().rev().nth(1).unwrap().results().remove(0)
    };
    let first = page(0);
    let (text, note) = first.rsplit_once("\n[").unwrap();
    assert_has!(note, format!("offset={}", text.len()));
    assert_eq!(page(text.len())[..100], whole[text.len()..][..100]);
}

#[test]
fn a_page_whose_blocks_are_never_closed_is_read_to_its_end() {
    let project = Project::new("");
    project.file("a.html", (1..=350).map(|line| format!("<div>line {line}")).collect::<String>());
    assert_has!(project.tool("extractor", "extract", json!({"file_path": "a.html"})), "line 350");
}
